import pytest

from tests.support.parties import RUNNERS


@pytest.fixture(params=RUNNERS)
def run(request):
    return RUNNERS[request.param]
