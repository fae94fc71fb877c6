"""The same ink in every format, and what becomes of it when its file is damaged."""

import json
import random
import re
from collections.abc import Callable
from pathlib import Path

import pytest

from inkveil.errors import BadInput, TooLarge
from inkveil.ink.datasets import find_files, read_file, read_upload, source

# x, y, t and p of each point: a 7, its bar, and a dot.
INK = [
    [(10.5, 20, 0, 0.25), (40, 20.25, 10, 0.5), (30, 45, 20, 0.75), (22, 70, 30, 0.5), (21, 72, 40, 0.25)],
    [(18, 46, 200, 0.5), (30, 45, 210, 0.75), (42, 44, 220, 0.25)],
    [(50, 70, 400, 0.5)],
]
COLUMNS = [[list(column) for column in zip(*stroke, strict=True)] for stroke in INK]
ROWS = [(*point, number) for number, stroke in enumerate(INK) for point in stroke]
# With a row for the pen in the air after each stroke.
HOVERING = [row for stroke in INK for row in [*((*p, 1) for p in stroke), (0, 0, stroke[-1][2] + 5, 0, 0)]]


def lines(rows: list[tuple], separator: str = ",") -> str:
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def points(*names: str) -> list[list[dict]]:
    return [[dict(zip(names, point, strict=False)) for point in stroke] for stroke in INK]


def events() -> list[dict]:
    return [
        {"type": f"pointer{kind}", "pointerId": 1, **point}
        for stroke in points("clientX", "clientY", "timeStamp", "pressure")
        for kind, point in [
            ("move", stroke[0] | {"clientX": 0}),
            ("down", stroke[0]),
            *(("move", point) for point in stroke[1:]),
            ("up", stroke[-1]),
        ]
    ]


def svc2004(width: int) -> str:
    rows = [(x, -y, t, int(i > 0), 900, 600, p) for stroke in INK for i, (x, y, t, p) in enumerate(stroke)]
    return f"{len(rows)}\n" + lines([row[:width] for row in rows], " ")


def jiix() -> dict:
    items = [
        {"type": "stroke", "id": i, "timestamp": f"1970-01-01 00:00:00.{t[0]:03}", "X": x, "Y": y, "F": p}
        | {"T": [time - t[0] for time in t]}
        for i, (x, y, t, p) in enumerate(COLUMNS)
    ]
    return {"type": "Text", "label": "7.", "words": [{"items": items[::-1]}], "chars": [{"items": items}]}


CSV = "x,y,t,p,stroke\n" + lines(ROWS)
BDALAB = [(x, -y, t / 1000, down, 510, 520, p) for x, y, t, p, down in HOVERING]
TRACES = "".join(f"<trace>{lines(s, ' ').strip().replace(chr(10), ',')}</trace>\n" for s in INK)
CHANNELS = "".join(f'<channel name="{name}"/>' for name in "XYTF")
BLOCKS = "".join(".PEN_DOWN\n" + lines([(x, -y, t, p) for x, y, t, p in s], " ") + ".PEN_UP\n" for s in INK)

# Each file's format, the channels that it keeps, and its content.
FILES: dict[str, tuple[str, str, object]] = {
    "native": ("JSON", "xytp", {"strokes": [dict(zip("xytp", s, strict=True)) for s in COLUMNS]}),
    "columns": ("JSON", "xyt", [{"X": x, "Y": y, "time": t, "color": "red"} for x, y, t, _ in COLUMNS]),
    "signature_pad 2": ("JSON", "xyt", points("x", "y", "time")),
    "signature_pad 4": ("JSON", "xytp", [{"points": s} for s in points("x", "y", "time", "pressure")]),
    "iinkTS": ("JSON", "xytp", [{"type": "stroke", "pointers": s} for s in points(*"xytp")]),
    "iink request": (
        "JSON",
        "xy",
        {"strokeGroups": [{"strokes": [{"x": s[0], "y": s[1]} for s in COLUMNS]}]},
    ),
    "JIIX": ("JSON", "xytp", jiix()),
    "events": ("JSON", "xytp", events()),
    "event log": ("JSON", "xytp", "\n".join(map(json.dumps, events()))),
    "event columns": (
        "JSON",
        "xytp",
        dict(zip(("x", "y", "time", "pressure", "buttons"), zip(*HOVERING, strict=True), strict=True)),
    ),
    "BDALab JSON": (
        "JSON",
        "xyt",
        {
            "meta_data": {},
            "data": dict(zip(("x", "y", "time", "pen_status"), zip(*BDALAB, strict=True), strict=False)),
        },
    ),
    "Quick Draw raw": ("JSON", "xyt", {"word": "7", "drawing": [s[:3] for s in COLUMNS]}),
    "Quick Draw simplified": ("JSON", "xy", {"word": "7", "drawing": [s[:2] for s in COLUMNS]}),
    "pairs": ("JSON", "xy", [[point[:2] for point in stroke] for stroke in INK]),
    "quadruples": ("JSON", "xytp", {"strokes": INK}),
    "InkML": ("InkML", "xytp", f"<ink><traceFormat>{CHANNELS}</traceFormat>\n{TRACES}</ink>"),
    "UNIPEN": ("UNIPEN", "xytp", f'.COORD X Y T P\n.SEGMENT CHARACTER 0-2 OK "7"\n{BLOCKS}'),
    "UNIPEN without segments": ("UNIPEN", "xytp", f".VERSION 1.0\n.COORD X Y T P\n{BLOCKS}"),
    "SVC2004 task 1": ("SVC", "xyt", svc2004(4)),
    "SVC2004 task 2": ("SVC", "xytp", svc2004(7)),
    "BDALab": ("SVC", "xytp", f"{len(BDALAB)}\n" + lines(BDALAB, " ")),
    "CSV": ("CSV", "xytp", CSV),
    "semicolons": ("CSV", "xytp", CSV.replace(",", ";")),
    "decimal commas": ("CSV", "xytp", CSV.replace(",", ";").replace(".", ",")),
    "quoted decimal commas": ("CSV", "xytp", re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CSV)),
    "tabs": ("CSV", "xytp", CSV.replace(",", "\t")),
    "spaces": ("CSV", "xytp", CSV.replace(",", " ")),
    "title": ("CSV", "xytp", "Export of x and y, 2025\n\nRate,100\n" + CSV),
    "empty rows": ("CSV", "xytp", CSV.replace("\n30,", "\n\n,,,,\n30,") + "\n\n"),
    "capitals and units": ("CSV", "xytp", "X (mm),Y [mm],TIME_MS,Pressure,Stroke ID\n" + lines(ROWS)),
    "row of units": ("CSV", "xytp", "x,y,t,p,stroke\nmm,mm,ms,,\n" + lines(ROWS)),
    "seconds and percent": (
        "CSV",
        "xytp",
        "stroke,time (s),y,x,pressure (%)\n"
        + lines([(n, t / 1000, y, x, p * 100) for x, y, t, p, n in ROWS]),
    ),
    "pen column": ("CSV", "xytp", "x,y,t,p,pen_down\n" + lines(HOVERING)),
    "pen words": (
        "CSV",
        "xytp",
        "x,y,t,p,pen\n" + lines([(*r[:4], "down" if r[4] else "up") for r in HOVERING]),
    ),
    "pen up on the last point": (
        "CSV",
        "xy",
        "x,y,pen_up\n" + lines([(*p[:2], int(p is s[-1])) for s in INK for p in s]),
    ),
    "pressure alone": ("CSV", "xytp", "x,y,t,p\n" + lines([row[:4] for row in HOVERING])),
    "blank rows": ("CSV", "xytp", "x,y,t,p\n" + "\n".join(map(lines, INK))),
    "no header": ("CSV", "xy", "\n".join(lines([point[:2] for point in stroke]) for stroke in INK)),
}
SAVED: dict[str, Callable[[str], bytes]] = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
}


def text_of(name: str) -> str:
    content = FILES[name][2]
    return content if isinstance(content, str) else json.dumps(content, indent=1)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_the_same_ink_in_every_format(name: str, saved: str) -> None:
    kind, channels, _ = FILES[name]
    reading = read_upload("ink", SAVED[saved](text_of(name)))
    (sample,) = reading.samples
    assert reading.format == kind
    assert [stroke.model_dump(exclude_none=True) for stroke in sample.strokes or []] == [
        {channel: pytest.approx(column) for channel, column in zip(channels, stroke, strict=False)}
        for stroke in COLUMNS
    ]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_by_name(name: str) -> None:
    content, chance = text_of(name).encode(), random.Random(name)
    pieces = [
        b"",
        b"null",
        b"[]",
        b"{}",
        b"1e999",
        b"9" * 400,
        b"-",
        b'"',
        b",",
        b"\n",
        b"\0",
        b"\xff",
        b"<",
        b"?",
    ]
    for _ in range(150):
        at = chance.randrange(len(content))
        rest = chance.choice([b"", *[content[at + chance.randrange(4) :]] * 3])
        try:
            assert read_upload("upload.bin", content[:at] + chance.choice(pieces) + rest).samples
        except (BadInput, TooLarge) as error:
            assert error.detail.startswith("upload.bin")


@pytest.mark.parametrize("name", ["native", "JIIX", "InkML", "SVC2004 task 1", "BDALab"])
def test_a_format_that_marks_its_end_is_never_read_in_part(name: str) -> None:
    content = text_of(name).encode()
    for size in range(len(content) - 5):
        with pytest.raises(BadInput):
            read_upload("ink", content[:size])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "ink: the file is empty"),
        ("Dear diary", "ink, line 1: it is not InkML, JSON"),
        ("RIFF\0\0", "not UTF-8 text"),
        ("<svg/>", "no <ink> element"),
        ("3\n1 2 0 1\n3 4 10 1\n", "line 3: the first line promises 3 points, but there are 2"),
        ("2\n1 2 0 1\n3 4 10\n", "line 3: an SVC point here is 4 values, but this has 3"),
        ("2\n1 2 0 1\n3 4 10 7\n", "line 3: the fourth value is the pen's status"),
        (".VERSION 1.0\n.INCLUDE other.dat", "line 2: an upload cannot .INCLUDE"),
        ('{"type": "Text", "label": "a"}', "export.jiix.strokes"),
        ('{"vector": [1], "label": "\\ud800"}', "not valid Unicode"),
        ('{"name": "package"}', "no ink is here"),
        ('[{"x": 1, "y": 2}, {"x": 1, "y": "2"}]', "point 1: y is '2', not a number"),
        ("[[1, 2, 0], [3, 4, 1], [5, 6, 0]]", "value 3 of each point is not clearly time or pressure"),
        ('{"data": ' * 70 + "[]" + "}" * 70, "the limit is 64 levels"),
    ],
)
def test_a_bad_upload_gets_its_place_and_cause(content: str, cause: str) -> None:
    with pytest.raises(BadInput) as refusal:
        read_upload("ink", content.encode())
    assert cause in refusal.value.detail


def test_segments_cannot_multiply_the_points(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(source, "MAX_FILE_POINTS", 1000)
    with pytest.raises(TooLarge, match="ink: the file has more than 1,000 points"):
        read_upload("ink", (".PEN_DOWN\n" + "1 2\n" * 100 + ".SEGMENT CHARACTER 0\n" * 11).encode())


def test_a_file_past_the_size_limit(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(source, "MAX_BYTES", 100)
    (tmp_path / "ink.csv").write_text(CSV)
    with pytest.raises(TooLarge, match="more than 100 bytes"):
        read_file(tmp_path / "ink.csv")


def test_a_folder_gives_the_files_that_look_like_ink(tmp_path: Path) -> None:
    ink = {"a/U1S1.TXT": svc2004(4), "broken.json": "", "office.xml": text_of("InkML")}
    other = {"LICENSE": CSV, "README.txt": CSV, ".cache/a.csv": CSV, "include/a.dat": BLOCKS}
    for name, text in (ink | other | {"notes.txt": "- Y 0 (is X)\n", "pom.xml": "<project/>"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_files([tmp_path / "absent", tmp_path]) == [tmp_path / name for name in ("absent", *ink)]
