"""The pages, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from kubeproof_reports.comparing import compare
from kubeproof_reports.html import comparison_page
from kubeproof_reports.results import Detail, Failure, Moment, Requests, StepResult, Trial
from kubeproof_reports.writing import write_reports
from tests.reports.made import environment, run, saved, spec

HOSTILE = """"'></title></svg></pre></script><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;"""
DUMP = 'failures/B/x"><img src=x>#?.log'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing = pytest.fail if os.environ.get("KUBEPROOF_NEEDS_BROWSER") else pytest.skip
        missing("it needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    moments = [Moment(at=at / 100, kind="created", object=f"Pod web-{at}", text="created") for at in range(999)]
    moments += [
        Moment(at=1, kind="changed", object=f"Job {HOSTILE}", text=HOSTILE),
        Moment(at=2, kind="fault", text=HOSTILE),
        Moment(at=10, kind="failure", text="FAILURE"),
    ]
    texts = dict.fromkeys(("name", "suite", "level", "feature", "requirement", "reason", "replay"), HOSTILE)
    failure = spec(
        f"B{HOSTILE}",
        "failed",
        runs=["passed", "failed"],
        message=f"wanted 2, seen 3\n{HOSTILE}\n{'w' * 500}",
        failure=Failure(headline=HOSTILE, details=[Detail(text=f"seen 3 {HOSTILE} {'w' * 500}", as_wanted=False)]),
        causes=[HOSTILE],
        steps=[StepResult(title=HOSTILE, depth=0, started=0, seconds=10, failed=True)],
        timeline=moments,
        requests=[Requests(verb="update", resource=HOSTILE, count=900, refused=4)],
        hot_loops=[HOSTILE],
        trials=[Trial(fault=HOSTILE, sentence=HOSTILE, outcome="finding", seconds=1, detail=HOSTILE)],
        attachments=[DUMP, "../secret"],
        **texts,
    )
    others = [spec("A", name="test_pods_start"), spec("C", "unsupported"), spec("D", suite="queues")]
    results = run(failure, *others, night=1, reason=HOSTILE, environment=environment(operator=HOSTILE))
    folder = saved(tmp_path_factory.mktemp("pages") / "out", results, {DUMP: "early\n" * 9999 + HOSTILE})
    (folder.parent / "secret").write_text("not to be read")
    write_reports(results, folder)
    before = run(spec(failure.id), *others, environment=results.environment)
    beside = run(failure, spec("A"), spec("C"), spec("D", suite="queues"))
    (folder / "comparison.html").write_text(comparison_page(compare([results, beside], [before])))
    return folder


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, folder):
    """Nothing may be fetched, run by mistake or refused by the page's own policy."""
    seen, allowed = [], []
    listeners = {
        "request": lambda request: seen.append(request.url),
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error),
        "dialog": lambda dialog: (seen.append(dialog.message), dialog.dismiss()),
    }

    def visit(name):
        allowed.append((folder / name).as_uri())
        tab.goto(allowed[-1])
        return tab

    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert seen == allowed


def shown(page):
    return [text[0] for text in page.locator("[data-suite]:visible .name b").all_text_contents()]


def open_everything(page):
    page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")


def test_text_from_the_cluster_stays_text(visit, folder):
    page = visit("report.html")
    open_everything(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    places = [".name", ".message mark", ".causes", ".replay", ".step", ".object summary", ".object svg title", ".rules"]
    for place in [*places, ".trials", ".files pre", "#requests", "header dl", "header .reason", "#suite"]:
        assert HOSTILE in "".join(page.locator(place).all_text_contents()), place
    assert page.locator(".files a").evaluate("link => link.href") == (folder / DUMP).as_uri()
    assert "not to be read" not in page.content()


def test_the_policy_stops_a_script_that_gets_in_anyway(tab, folder):
    page = (folder / "report.html").read_text().replace("<main>", "<script>document.title = 'ran'</script><main>")
    (folder / "tampered.html").write_text(page)
    tab.goto((folder / "tampered.html").as_uri())
    assert tab.title().startswith("kubeproof: FAILED")


def test_the_filters_combine_and_a_link_overrides_them(visit):
    page = visit("report.html")
    assert shown(page) == ["B", "A", "C", "D"]
    for text, wanted in (("test_pods_start", ["A"]), ("SEEN 3", ["B"]), ("<img", ["B"]), ("(.*", [])):
        page.fill("#text", text)
        assert shown(page) == wanted
    assert page.is_visible("#nothing")
    page.fill("#text", "")
    for tag, wanted in (("flaky", ["B"]), ("hot_loop", ["B"]), ("unsupported", ["C"]), ("passed", ["A", "D"])):
        page.select_option("#tag", tag)
        assert shown(page) == wanted
    page.select_option("#suite", "queues")
    assert (shown(page), page.text_content("#shown")) == (["D"], "1 of 4")
    page.click("#faults a")
    assert page.is_visible(".message")


def test_a_failure_with_1000_objects_fits_a_screen_with_its_fault_marked(visit):
    page = visit("report.html")
    assert page.locator(".timeline").bounding_box()["height"] < 500
    left, fault, failure = (
        page.locator(f".step {each}").evaluate("each => each.getBoundingClientRect().x")
        for each in ("rect.failed", "line.fault", "line.failure")
    )
    assert (fault - left) / (failure - left) == pytest.approx(0.2, abs=0.01)


def test_the_comparison_shows_what_is_new_and_what_differs(visit):
    page = visit("comparison.html")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert HOSTILE in page.text_content("#new .message")
    for tag, wanted in (("differs", ["C"]), ("new", ["B"])):
        page.select_option("#tag", tag)
        assert shown(page) == wanted


@pytest.mark.parametrize("name", ["report.html", "comparison.html"])
def test_it_fits_a_phone_and_follows_the_dark(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 360, "height": 700})
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for scheme, is_dark in (("dark", True), ("light", False)):
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 128) == is_dark
    page.set_viewport_size({"width": 1280, "height": 720})
