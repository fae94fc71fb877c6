import math

import pytest
from pydantic import ValidationError

from inkveil.errors import TooLarge, first_cause
from inkveil.ink.sample import MAX_POINTS, MAX_STROKES, MAX_VALUES, Sample

DOT = {"x": [1], "y": [2]}
EMPTY = {"x": [], "y": []}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({}, "exactly one of strokes, series and vector, but has none"),
        ({"strokes": [DOT], "vector": [1]}, "but has strokes and vector"),
        ({"strokes": []}, "strokes: there are no strokes"),
        ({"strokes": [EMPTY, EMPTY]}, "strokes: there are no points in any stroke"),
        ({"strokes": [DOT, {"x": [1, 2], "y": [1]}]}, "strokes[1]: x and y differ in length: 2 and 1"),
        ({"strokes": [DOT | {"t": []}]}, "x and t differ in length: 1 and 0"),
        ({"strokes": [DOT | {"p": [1, 1]}]}, "x and p differ in length: 1 and 2"),
        ({"strokes": [DOT | {"x": [math.nan]}]}, "strokes[0].x[0]: Input should be a finite number"),
        ({"strokes": [DOT | {"y": [True]}]}, "strokes[0].y[0]: Input should be a valid number"),
        ({"strokes": [DOT | {"y": ["1"]}]}, "strokes[0].y[0]: Input should be a valid number"),
        ({"strokes": [DOT | {"y": [10**400]}]}, "strokes[0].y[0]: Input should be a"),
        ({"series": []}, "series: the series is empty"),
        ({"series": [[], []]}, "series: the series is empty"),
        ({"series": [[1, 2], [3, 4], [5]]}, "series: rows 0 and 2 differ in length: 2 and 1"),
        ({"vector": []}, "vector: the vector is empty"),
        ({"vector": [0, math.inf]}, "vector[1]: Input should be a finite number"),
    ],
)
def test_a_bad_sample_is_refused_with_its_cause(value: dict[str, object], cause: str) -> None:
    with pytest.raises(ValidationError) as refusal:
        Sample.model_validate(value)
    assert cause in first_cause(refusal.value)


@pytest.mark.parametrize(
    "value",
    [
        {"strokes": [DOT, {"x": [0] * MAX_POINTS, "y": [0] * MAX_POINTS}]},
        {"strokes": [DOT] * (MAX_STROKES + 1)},
        {"series": [[0] * MAX_VALUES] * 2},
        {"vector": [0] * (MAX_VALUES + 1)},
    ],
)
def test_a_sample_past_a_limit_is_too_large(value: dict[str, object]) -> None:
    with pytest.raises(TooLarge, match="the limit is"):
        Sample.model_validate(value)


def test_empty_strokes_are_dropped_and_numbers_name_things() -> None:
    sample = Sample.model_validate({"strokes": [EMPTY, DOT], "label": 7, "writer": 12})
    assert sample.model_dump(exclude_none=True) == {"strokes": [DOT], "label": "7", "writer": "12"}
