import pytest

from inkveil.errors import BadInput
from inkveil.ink.datasets import DataSet, read_upload

HEADER = "# A comment\n@problemName Pens\n@univariate false\n@classLabel true up Down\n@data\n"


def test_channels_labels_gaps_and_empty_series(tmp_path):
    (tmp_path / "Pens_TRAIN.ts").write_text(HEADER + "1,2,3:4,5,6:up\n\n::up\n1,?,3,NaN:4,5,6,?:down\n")
    (tmp_path / "script.ts").write_text("export const x = 1;\n")
    data = DataSet([tmp_path], ["label"])
    rows = [[1, 4], [2, 5], [3, 6]]
    assert [(s.label, s.series) for s in data.samples()] == [("up", rows), ("Down", rows)]
    assert data.empty == 1


def test_time_stamps_are_dropped():
    text = "@timeStamps true\n@classLabel false\n@data\n(2007-01-01 00:00:00,1.5),(2007-01-01 00:01:00,2)\n"
    assert read_upload("a.ts", text.encode()).samples[0].series == [[1.5], [2]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("1,2:3,4:up\n1,2:up", "line 7: the series has 1 channels, where the file has 2"),
        ("1,2:3,4", "line 6: the line does not end with a colon and its label"),
        ("1,2:3,4:left", "line 6: the label 'left' is not among"),
        ("1,2:3:up", "line 6: its channels differ in length"),
        ("1,x:3,4:up", "line 6: could not convert"),
    ],
)
def test_a_broken_line_is_named(lines, cause):
    with pytest.raises(BadInput, match=f"a.ts, {cause}"):
        read_upload("a.ts", (HEADER + lines).encode())


def test_an_absurd_count_of_dimensions_is_a_fault_of_the_file():
    text = f"@dimensions {'9' * 5000}\n{HEADER}1,2:3,4:up"
    with pytest.raises(BadInput, match=r"a\.ts"):
        read_upload("a.ts", text.encode())
