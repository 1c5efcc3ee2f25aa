"""The report of a `check`, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.reports.pages import FINDING_FILES, HOSTILE, STEPS


@pytest.fixture
def page(visit):
    return visit("../check/report.html")


def lines_of(locator):
    return [" ".join(each.split()) for each in locator.all_text_contents()]


def test_the_top_says_how_much_was_tested(page):
    assert page.locator("main > section").evaluate_all("all => all.map(each => each.id)")[:5] == [
        *("not-up", "against", "failures", "extent", "unconfirmed")
    ]
    assert lines_of(page.locator("#extent li")) == [
        "not judgedOP-31, OP-45: no release",
        f"barely triedOP-29 faults change nothing: 1 of 26 faults. 25: the budget ended {HOSTILE}.",
    ]
    assert page.inner_text("#not-up code") == HOSTILE
    assert "it did not happen again" in page.inner_text("#unconfirmed")
    assert page.locator("#against .diff > *").all_text_contents() == ["- 80", f"+ {HOSTILE}"]
    assert "25.0% of the operator's statements" in page.inner_text("#coverage")


def test_a_tile_has_its_rules_name_and_is_green_only_if_that_was_tested(page):
    assert lines_of(page.locator("#rules a")) == [
        *("OP-01 it passed", "OP-04 it finding", "OP-12 it not confirmed", "OP-26 it advice"),
        *("OP-29 faults change nothing barely tried, 1 of 26", "OP-31 it not judged", "OP-45 it not judged"),
    ]
    colours = page.locator("#rules a").evaluate_all("all => all.map(each => getComputedStyle(each).color)")
    assert colours.count(colours[0]) == 1


def test_the_map_shows_which_child_each_field_reaches(page):
    assert lines_of(page.locator("#schema summary")) == ["spec 1 of 1 tried", "spec.metrics 2 of 3 tried"]
    assert lines_of(page.locator("#schema .block").last.locator("td")) == [
        *("spec.metrics.enabled", f"Service/shop-metrics, {HOSTILE}"),
        *("spec.metrics.path", "no child was seen to change"),
        *("spec.metrics.port", "not tried"),
    ]


def test_a_finding_is_taken_away_with_the_keyboard(page):
    page.get_by_role("button", name="Copy the steps").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "\n".join(STEPS)
    for label, name in (("sample", "sample.yaml"), ("regression test", "test_op_04.py"), ("bug report", "report.md")):
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_have_text(f"Save the {label}")
        with page.expect_download() as saved:
            page.keyboard.press("Enter")
        assert saved.value.suggested_filename == name
        assert saved.value.path().read_bytes() == FINDING_FILES[f"failures/OP-04/1/{name}"].encode()


def test_a_finding_links_to_its_rules_entry(page):
    page.get_by_role("link", name="What OP-04 does").click()
    assert page.locator(".entry:target dt").all_text_contents() == [
        *("What is done", "How long it waits", "What is let through", "The usual fix")
    ]
    assert "Owns" in page.locator(".entry:target code").all_text_contents()


def test_a_case_has_its_time_and_the_run_only_one(page):
    assert page.text_content("#spec-OP-29 .steps time") == "9.0 s"
    assert "in all" not in page.inner_text("#slowest")
    assert "side by side" in page.inner_text("#slowest")


def test_what_was_not_found_does_not_count_as_refused(page):
    assert page.locator("#requests td").all_text_contents() == ["get services", "9", "1", "4"]


def test_each_log_has_a_name_of_its_own(page):
    assert page.locator("#operator-logs summary").all_text_contents() == [
        *("environment-2/operator.log", "environment-3/operator.log", "operator.log")
    ]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("not judged", ["OP-31", "OP-45"]), ("Barely tried", ["OP-29"]), ("link", []), ("failures/OP-04/1", ["OP-04"])],
)
def test_the_search_finds_what_is_meant(page, text, wanted):
    page.fill("#text", text)
    assert page.locator(".spec:visible .name b").all_text_contents() == wanted
