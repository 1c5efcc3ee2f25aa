"""The pages, in headless Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.reports.pages import DUMP, HOSTILE, LARGE, PAGES, open_everything, shown


def test_text_from_the_cluster_stays_text(visit, folder):
    page = visit("report.html")
    open_everything(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    places = [".name", ".message mark", ".causes", ".replay", ".step", ".object summary", ".object svg title", ".rules"]
    for place in [
        *places,
        ".trials",
        ".files pre",
        "#requests",
        "#failures",
        ".log",
        "header dl",
        "header .reason",
        "#suite",
    ]:
        assert HOSTILE in "".join(page.locator(place).all_text_contents()), place
    assert page.locator(".files a").first.evaluate("link => link.href") == (folder / DUMP).as_uri()
    assert "not to be read" not in page.content()


def test_the_policy_stops_a_script_that_gets_in_anyway(tab, folder):
    page = (folder / "report.html").read_text().replace("<main>", "<script>document.title = 'ran'</script><main>")
    (folder / "tampered.html").write_text(page)
    tab.goto((folder / "tampered.html").as_uri())
    assert tab.title().startswith("kubeproof: FAILED")


def test_without_scripts_a_failure_still_has_its_timeline_and_requests(browser, folder):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto((folder / "report.html").as_uri())
    expect(page.locator(".spec[open] .timeline")).to_be_visible()
    expect(page.locator(".spec[open] .requests")).to_contain_text("900")
    assert page.locator("img").count() == 0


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
    page.click("#faults p a")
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
    assert not page.is_visible(".matrix")
    assert page.locator("#differs .name b").all_text_contents() == ["C"]
    assert page.locator(".builds code").all_text_contents() == ["sha256:aa", "sha256:bb", "sha256:aa"]
    page.click("#every > summary")
    for tag, wanted in (("differs", ["C"]), ("new", ["B"])):
        page.select_option("#tag", tag)
        assert shown(page) == wanted


def test_a_change_links_to_its_details(visit):
    page = visit("comparison.html")
    page.click("#new summary")
    page.click("#new .outcomes a.failed")
    expect(page.locator(".spec:target .timeline")).to_be_visible()


def test_a_spec_can_be_sent_to_a_colleague_with_its_replay_command(visit):
    page = visit("report.html")
    page.get_by_role("button", name="Copy the command").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == HOSTILE
    page.click("#spec-D > summary")
    page.click("#spec-D .link button")
    expect(page.locator("#spec-D .link button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    page = visit("report.html", "#" + page.url.partition("#")[2])
    expect(page.locator("#spec-D .about")).to_be_in_viewport()


def test_a_button_gets_its_label_back(visit):
    page = visit("report.html")
    page.get_by_role("button", name="Copy the command").click()
    expect(page.locator(".command button")).to_have_text("Copied")
    expect(page.locator(".command button")).to_have_text("Copy the command")


def test_back_leaves_a_comparison_open(visit):
    page = visit("comparison.html")
    page.click("#new summary")
    page.click("#new .outcomes a.failed")
    expect(page.locator(".spec:target")).to_be_visible()
    page.go_back()
    expect(page.locator("#new .message")).to_be_visible()


def test_the_faults_that_were_tried_are_listed(visit):
    page = visit("report.html")
    page.get_by_text("Every fault").click()
    assert page.locator("#faults td").all_text_contents() == [f"B{HOSTILE}", HOSTILE, "finding"]


def test_the_log_is_about_the_spec_and_the_whole_is_within_reach(visit):
    page = visit("report.html")
    assert page.inner_text(".log").startswith("about it")
    page.get_by_role("link", name="The whole run's log").click()
    page.click("#operator-logs summary")
    expect(page.locator("#operator-logs pre")).to_have_text("at the start")


def test_a_large_file_is_whole(visit):
    file = visit("report.html").locator(".file", has_text="objects.yaml")
    file.locator("summary").click()
    expect(file.locator("pre > span").first).to_be_visible()
    assert file.locator("pre").text_content() == LARGE


def test_back_brings_back_both_the_controls_and_the_list(visit):
    page = visit("report.html")
    page.select_option("#tag", "passed")
    page.fill("#text", "pods")
    page.click("#failures a")
    expect(page.locator("#shown")).to_have_text("4 of 4")
    assert page.input_value("#text") == ""
    for move in (page.go_back, page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        move()
        expect(page.locator("#shown")).to_have_text("1 of 4")
        assert (page.input_value("#text"), page.input_value("#tag"), shown(page)) == ("pods", "passed", ["A"])


def test_the_top_says_what_failed_and_where_the_time_went(visit):
    page = visit("report.html")
    assert "seen 3" in page.inner_text("#failures li")
    assert page.locator("#slowest li").first.inner_text().split() == ["D", "40.0", "s"]


def test_the_top_names_the_fault_that_a_failure_took(visit):
    expect(visit("report.html").locator("#failures li")).to_contain_text("The operator was killed.")


def test_findings_are_drawn_and_can_be_searched(visit):
    page = visit("../check/report.html")
    assert page.locator(".tree li li code").all_text_contents() == ["Service/shop", HOSTILE]
    page.click(".tree li li:has(code:text('Service/shop')) a")
    assert HOSTILE in page.inner_text(".found:target .rules")
    open_everything(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    page.fill("#text", "vanished thing")
    assert shown(page) == ["O"]


@pytest.mark.parametrize("name", PAGES)
def test_the_keyboard_reaches_and_opens_everything(visit, name):
    page = visit(name)
    visit_focused = "() => { const e = document.activeElement; e.dataset.reached = 1; return e.matches(%r) }"
    while page.keyboard.press("Tab") or not page.evaluate("document.activeElement === document.body"):
        if page.evaluate(visit_focused % "details:not([open]) > summary"):
            page.keyboard.press("Enter")
    missed = ":is(a, button, summary, input, select, pre:not(.replay)):not([data-reached]), details:not([open])"
    assert page.locator(missed).all_text_contents() == []


@pytest.mark.parametrize("scheme", ["light", pytest.param("dark", marks=pytest.mark.nightly)])
@pytest.mark.parametrize("name", PAGES)
def test_axe_finds_nothing_serious(browser, folder, name, scheme):
    with browser.new_context(color_scheme=scheme, bypass_csp=True) as context:
        (page := context.new_page()).goto((folder / name).resolve().as_uri())
        open_everything(page)
        found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in serious] == []


@pytest.mark.parametrize("name", PAGES)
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
