"""The page, in real Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from inkveil import bundled
from inkveil.biometrics.made_up import writing
from inkveil.ink.glyphs import glyph
from tests.support.noise import looks_uniform

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = '<img src=x onerror="document.title=1"><b>'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, services):
    """Signed in by the link. It fails the test on a script error or a request to anywhere else."""
    origin, faults = f"http://{services.cluster.client.authority}", []
    with browser.new_context(base_url=origin, viewport={"width": 1200, "height": 800}) as context:
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        opened.goto(f"/#token={services.token}")
        expect(opened.locator("#prompt")).to_have_text("Write a character")
        opened.get_by_role("combobox", name="Model").select_option("digits")
        yield opened
    assert faults == []


def write(page, samples, height=150):
    """With the mouse, from left to right."""
    box, left = page.locator("#pad").bounding_box(), 25
    for sample in samples:
        strokes = [np.array([stroke.x, stroke.y]).T for stroke in sample.strokes]
        low, size = np.vstack(strokes).min(0), np.ptp(np.vstack(strokes), axis=0)
        scale = height / size.max()
        for stroke in strokes:
            points = (stroke[np.linspace(0, len(stroke) - 1, 14).round().astype(int)] - low) * scale
            for index, (x, y) in enumerate(points):
                page.mouse.move(box["x"] + left + x, box["y"] + 40 + y)
                if not index:
                    page.mouse.down()
            page.mouse.up()
        left += size[0] * scale + 0.35 * height


def test_a_drawn_character_is_read_beside_the_share_that_a_server_got(page):
    assert "token" not in page.url
    with page.expect_response("**/v1/recognize") as first:
        write(page, [glyph("3")])
    expect(page.locator("#reading .answer")).to_have_text("3")
    expect(page.locator("#reading li")).to_have_count(5)
    expect(page.locator("#reading .cost")).to_contain_text("rounds")
    words = first.value.json()["share"]["words"]
    assert looks_uniform(np.array(list(map(int, words))))
    expect(page.locator("#words")).to_contain_text(words[0])

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Several characters").check()
    write(page, map(glyph, "2025"), height=90)
    expect(page.locator("#reading .answer")).to_have_text("2025")


def test_a_finger_writes_at_phone_width(page):
    page.set_viewport_size({"width": 340, "height": 700})
    box, touch = page.locator("#pad").bounding_box(), page.context.new_cdp_session(page)
    for kind, points in (("Start", [(100, 40)]), ("Move", [(190, 40)]), ("Move", [(130, 190)]), ("End", [])):
        fingers = [{"x": box["x"] + x, "y": box["y"] + y} for x, y in points]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    expect(page.locator("#reading .answer")).to_have_text("7")
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_keyboard_writes_and_changes_tabs(page):
    for key in ["Tab", "Tab", "Space", *["ArrowRight"] * 9, *["ArrowDown+ArrowLeft"] * 7, "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#reading .answer")).to_have_text("7")
    for key in ("Shift+Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#undefended .answer")).to_be_visible()
    expect(page.get_by_role("tab", name="Defence")).to_be_focused()


def test_writers_are_enrolled_identified_verified_and_forgotten(page, tmp_path):
    def act(button, name, verdict):
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("#verdict .answer")).to_contain_text(verdict)

    def choose(writer, count, seed):
        (tmp_path / "ink.jsonl").write_text(
            "\n".join(s.model_dump_json() for s in writing(writer, count, seed))
        )
        page.get_by_label("Or use saved ink").set_input_files(tmp_path / "ink.jsonl")

    page.get_by_role("tab", name="Writers").click()
    page.get_by_label("Always name the nearest writer").uncheck()
    write(page, map(glyph, "2580"), height=70)
    act("Enrol", "by-mouse", "26 more characters for by-mouse")
    for writer in range(2):
        choose(writer, 30, 0)
        act("Enrol", f"w{writer}", f"w{writer} is enrolled")
    write(page, [glyph("2")])
    act("Identify", "", "Write a little more")
    page.get_by_role("button", name="Clear").click()
    choose(1, 10, 1)
    act("Identify", "", "This is w1")
    choose(1, 10, 1)
    act("Verify", "w0", "Not accepted as w0")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Forget w1").click()
    expect(page.locator("#subjects button")).to_have_count(2)


def test_drawn_lines_enrol_and_identify(page):
    page.get_by_role("tab", name="Writers").click()
    page.get_by_label("Gallery").fill("drawn")
    page.get_by_label("Name", exact=True).fill("drawer")
    page.get_by_label("Always name the nearest writer").check()
    for button, lines, verdict in (
        ("Enrol", 4, "drawer is enrolled"),
        ("Identify", 2, "The nearest is drawer"),
    ):
        for line in range(lines):
            write(page, map(glyph, np.roll(list("02356890"), line)), height=44 + line)
            page.get_by_role("button", name="Next line").click()
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("#verdict .answer")).to_have_text(verdict)


def test_the_classifier_is_compared_with_and_without_its_defence(page):
    page.get_by_role("tab", name="Defence").click()
    write(page, [glyph("3")])
    for side in ("undefended", "defended"):
        expect(page.locator(f"#{side} .answer")).to_have_text("3")
    page.get_by_role("button", name="Attack this ink").click()
    expect(page.locator("#attacked")).to_contain_text("at ε =")
    fooled = page.locator("#attacked").inner_text().startswith("Fooled")
    assert (page.locator("#undefended .answer").inner_text() != "3") == fooled


def test_a_label_or_a_name_that_holds_markup_shows_as_text(page, services, tmp_path):
    services.owner.publish(
        "marked-up", bundled.model_path("digits"), [MARKUP + d for d in "0123456789"], "top-k", 1
    )
    page.reload()
    page.get_by_role("combobox", name="Model").select_option("marked-up")
    write(page, [glyph("3")])
    expect(page.locator("#reading .answer")).to_have_text(MARKUP + "3")
    page.get_by_role("tab", name="Writers").click()
    page.get_by_label("Or use saved ink").set_input_files(
        {"name": "<b>x.json", "mimeType": "text/plain", "buffer": b"{"}
    )
    page.get_by_label("Name", exact=True).fill("a")
    page.get_by_role("button", name="Enrol", exact=True).click()
    expect(page.locator("#problem")).to_contain_text("<b>x.json")
    assert (page.locator("main img, main b").count(), page.title()) == (0, "Inkveil")


def test_without_the_token_the_page_asks_for_it(page, services):
    page.evaluate("sessionStorage.clear()")
    page.reload()
    expect(page.locator("main")).to_be_hidden()
    page.get_by_label("Token").fill(services.token)
    page.keyboard.press("Enter")
    expect(page.locator("#pad")).to_be_visible()


def test_another_site_cannot_call_the_service_even_with_the_token(browser, services):
    url = f"http://{services.cluster.client.authority}/v1/models"
    with browser.new_context() as context:
        other = context.new_page()
        other.goto(f"{services.cluster.gateway.url}/v2/health/live")
        script = "([url, token]) => fetch(url, {headers: {Authorization: `Bearer ${token}`}}).then(r => r.status, e => e.name)"
        assert other.evaluate(script, [url, services.token]) == "TypeError"
    assert services.http.get(url, headers={"Origin": services.cluster.gateway.url}).status_code == 403


def test_the_pointer_events_example(page, services):
    example = Path(__file__).parents[2] / "examples" / "pointer_events.js"
    page.route("**/example.js", lambda route: route.fulfill(path=example))
    script = """async (token) => {
        const surface = document.getElementById("pad").cloneNode();
        document.body.replaceChildren(surface);
        const onAnswer = (answer) => { document.title = answer.results[0].label; };
        (await import("/example.js")).recognizeOn(surface, { url: "/v1/recognize", token, model: "digits", onAnswer });
    }"""
    page.evaluate(script, services.token)
    write(page, [glyph("8")])
    expect(page).to_have_title("8")
