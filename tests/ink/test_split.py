import pytest

from inkveil.ink.datasets.split import is_held_out, is_validation


def test_the_splits_are_disjoint_and_of_their_stated_sizes() -> None:
    writers = [f"writer{index}" for index in range(10_000)]
    test, validation = set(filter(is_held_out, writers)), set(filter(is_validation, writers))
    assert not test & validation
    assert (len(test), len(validation)) == pytest.approx((1200, 700), rel=0.1)


def test_the_split_never_changes() -> None:
    """The bundled models' published accuracy rests on this."""
    assert [index for index in range(40) if is_held_out(f"writer{index}")] == [16, 19, 27, 38]
