import pytest

from inkveil.errors import BadInput, TooLarge
from inkveil.ink.datasets import read_upload, source
from inkveil.ink.sample import Sample


def read(body: str) -> list[Sample]:
    return read_upload("a.inkml", f'<ink xmlns="http://www.w3.org/2003/InkML">{body}</ink>'.encode()).samples


def strokes(body: str) -> list[dict[str, list[float]]]:
    (sample,) = read(body)
    return [stroke.model_dump(exclude_none=True) for stroke in sample.strokes or []]


def labelled(body: str) -> list[tuple[str | None, list[list[float]]]]:
    return [(sample.label, [stroke.x for stroke in sample.strokes or []]) for sample in read(body)]


def trace_format(*channels: str, optional: str = "", name: str = "f") -> str:
    regular = "".join(f'<channel name="{channel[0]}" {channel[1:]}/>' for channel in channels)
    return f'<traceFormat xml:id="{name}">{regular}<intermittentChannels>{optional}</intermittentChannels></traceFormat>'


def group(label: str, content: str) -> str:
    return f'<traceGroup><annotation type="truth">{label}</annotation>{content}</traceGroup>'


def view(name: str, rest: str = "") -> str:
    return f'<traceView traceDataRef="{name}" {rest}/>'


@pytest.mark.parametrize(
    ("text", "x", "y"),
    [
        ("""100 200,'20'40,"5"-10,1-2""", [100, 120, 145, 171], [200, 240, 270, 298]),
        ("0 0, '1 '2, 1 2, !9 1, 8 1", [0, 1, 2, 9, 8], [0, 2, 4, 5, 6]),
        ("""0 5, '2 *, * *, "1 *, * *""", [0, 2, 4, 7, 11], [5] * 5),
        ("#A-#1F, 0.5.25, 1e1-2,", [10, 0.5, 10], [-31, 0.25, -2]),
        ("1 2 77, 3 4 78", [1, 3], [2, 4]),
    ],
)
def test_values_and_differences(text: str, x: list[float], y: list[float]) -> None:
    assert strokes(f"<trace>{text}</trace>") == [{"x": x, "y": y}]


def test_channel_order_units_orientation_and_range() -> None:
    declared = trace_format(
        'T units="s"', 'Y units="cm" orientation="-ve"', 'X units="mm"', 'F min="100" max="300"'
    )
    assert strokes(f'{declared}<trace timeOffset="50">0 1 2 100, 0.5 3 4 200</trace>') == [
        {"x": [2, 4], "y": [-10, -30], "t": [50, 550], "p": [0, 0.5]}
    ]


def test_an_intermittent_channel_keeps_its_last_value() -> None:
    declared = trace_format(
        "X", "Y", optional='<channel name="B1" type="boolean"/><channel name="F" default="2"/>'
    )
    assert strokes(f"{declared}<trace>0 0, 1 1 T 5, 2 2 F ?, 3 3, 4 4 * 7</trace>")[0]["p"] == [2, 5, 5, 5, 7]


@pytest.mark.parametrize(("name", "corner"), [("tablet", (10, 5)), ("inkSrc0", (1, 1))])
def test_resolution_is_applied_except_to_office_whose_unit_is_fixed(
    name: str, corner: tuple[int, int]
) -> None:
    properties = "".join(
        f'<channelProperty channel="{axis}" name="resolution" value="{steps}" units="1/cm"/>'
        for axis, steps in (("X", 100), ("Y", 200))
    )
    assert strokes(
        f'<definitions><context xml:id="c"><inkSource xml:id="{name}">{trace_format("X", "Y")}'
        f"<channelProperties>{properties}</channelProperties></inkSource></context>"
        '<brush><brushProperty name="width" value="1"/></brush></definitions><trace contextRef="#c">100 100</trace>'
    ) == [{"x": [pytest.approx(corner[0])], "y": [pytest.approx(corner[1])]}]


def test_contexts_by_reference_by_group_and_in_the_stream() -> None:
    flip = (
        '<canvasTransform><mapping type="affine"><affine>-1 0 9, 0 1 0</affine></mapping></canvasTransform>'
    )
    found = strokes(
        f'<definitions>{trace_format("Y", "X")}<context xml:id="a" traceFormatRef="#f"/>'
        f'<context xml:id="b" contextRef="#a">{flip}</context></definitions>'
        '<trace>1 2</trace><traceGroup contextRef="#a"><traceGroup><trace>1 2</trace></traceGroup></traceGroup>'
        '<trace contextRef="#b">1 2</trace><trace>1 2</trace><context traceFormatRef="#f"/><trace>1 2</trace>'
        '<context brushRef="#pen"/><trace>1 2</trace><context contextRef="#DefaultContext"/><trace>1 2</trace>'
    )
    assert [stroke["x"][0] for stroke in found] == [1, 2, 7, 1, 2, 2, 1]


def test_timestamps_put_all_traces_on_one_clock() -> None:
    found = strokes(
        '<definitions><timestamp xml:id="a" timeString="2024-01-01T00:00:00Z"/>'
        f'<timestamp xml:id="b" timestampRef="#a" timeOffset="300"/></definitions>{trace_format(*"XYT")}'
        '<context timestampRef="#a"/><trace>0 0 5</trace><context timestampRef="#b"/><trace>0 0 5</trace>'
    )
    assert [stroke["t"] for stroke in found] == [[5], [305]]


def test_only_the_pen_down_is_ink_and_continuations_are_joined() -> None:
    assert labelled(
        '<definitions><trace xml:id="unused">9 9</trace></definitions><trace type="penUp">8 8</trace>'
        '<trace xml:id="a" continuation="begin">1 1</trace><trace continuation="end" priorRef="#a">\'1\'1</trace>'
        f"{trace_format(*'XYS')}<trace>3 3 T, 4 4 F, 5 5 T</trace>"
    ) == [(None, [[1, 2], [3], [5]])]


def test_each_stroke_is_in_exactly_one_sample() -> None:
    traces = "".join(f'<trace id="{number}">{number} 0</trace>' for number in range(4))
    symbols = group("b", view("2")) + group("a", view("1") + view("0"))
    body = f'<annotation type="writer">ann</annotation>{traces}{group("Segmentation", symbols)}'
    assert labelled(body + group("ab", "".join(map(view, "012")))) == [
        ("a", [[0], [1]]),
        ("b", [[2]]),
        (None, [[3]]),
    ]
    assert {sample.writer for sample in read(body)} == {"ann"}


def test_without_symbols_the_file_is_one_sample() -> None:
    body = '<annotation type="label">x=1</annotation><trace id="0">1 0</trace><traceGroup><trace>2 0</trace></traceGroup>'
    assert labelled(body + view("0")) == [("x=1", [[1], [2]])]


def test_views_select_points_and_traces() -> None:
    ink = '<traceGroup xml:id="g"><trace xml:id="t">1 0, 2 0, 3 0</trace><trace>4 0, 5 0</trace></traceGroup>'
    letters = group("a", view("#t", 'to="2"')) + group("b", view("#g", 'from="1:3" to="2:1"'))
    assert labelled(f"<definitions>{ink}</definitions>{letters}") == [("a", [[1, 2]]), ("b", [[3], [4]])]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("\n<trace>1 2, 3</trace>", "line 2: point 2 of the trace has 1 values"),
        ("<trace>1 2, a b</trace>", "point 2 of the trace has 'a' for a value"),
        ("<trace>'1 2</trace>", "must begin with a value"),
        ("<trace>1 2, ? 2</trace>", "point 2 of the trace has no X"),
        ("<trace>1e999 2</trace>", "finite number"),
        ("\n\n<trace>1 2", "line 3: the XML is broken or cut short"),
        ("", "no trace with the pen down"),
        ('<trace contextRef="other.xml#c">1 2</trace>', "names no <context> in this file"),
        (trace_format("X", "F"), "needs one X and one Y"),
        ('<trace id="t">1 2</trace>' + view("t", 'to="2"'), "asks for 1 to 2 of 1"),
        (f'<traceGroup id="g">{view("g")}</traceGroup>', "refers to itself"),
        ('<context id="c" contextRef="c"/>', "refers to itself"),
        ("<traceGroup>" * 100, "the limit is 64 levels"),
    ],
)
def test_bad_inkml_gets_its_place_and_cause(body: str, cause: str) -> None:
    with pytest.raises(BadInput, match=r"^a\.inkml") as refusal:
        read(body)
    assert cause in refusal.value.detail


def test_entities_are_never_expanded() -> None:
    with pytest.raises(BadInput, match="entities are never expanded"):
        read_upload("a", b'<!DOCTYPE ink [<!ENTITY e "1 2">]><ink><trace>&e;</trace></ink>')


def test_views_cannot_multiply_the_ink(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(source, "MAX_FILE_STROKES", 1000)
    doubling = "".join(f'<traceGroup id="{n + 1}">{view(str(n)) * 2}</traceGroup>' for n in range(25))
    with pytest.raises(TooLarge, match="strokes and references"):
        read(f'<trace id="0">1 2</trace>{doubling}')
