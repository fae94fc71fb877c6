import numpy as np
import pytest

from tests.support.parties import RUNNERS


@pytest.fixture(params=RUNNERS)
def run(request):
    return RUNNERS[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
