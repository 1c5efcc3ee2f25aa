import pytest
from markdown_it import MarkdownIt

from kubeproof.cli import main
from kubeproof_reports.comparing import compare
from kubeproof_reports.markdown import summary_of
from kubeproof_reports.results import Finding
from tests.reports.made import environment, run, saved, spec

OUTCOMES = {"p": "passed", "f": "failed", "e": "error", "s": "skipped", "k": "known_failure"}


def found(runs, earlier=()):
    findings = compare(runs, list(earlier)).findings
    return {kind: [each.spec.id for each in some] for kind, some in findings.items()}


def nights(*specs):
    return [run(spec("steady"), *filter(None, [each]), night=night) for night, each in enumerate(specs)]


@pytest.mark.parametrize(
    ("history", "kinds"),
    [
        ("ppp", []),
        ("f", ["failing"]),
        ("ppf", ["new"]),
        ("pef", ["new"]),
        ("kf", ["new"]),
        ("pff", ["failing"]),
        ("ffp", ["mended"]),
        ("pfp", ["flaky", "mended"]),
        ("fpf", ["new", "flaky"]),
        ("pep", []),
        ("pe", ["error"]),
        ("ps", ["lost"]),
        ("p-", ["lost"]),
        ("pss", []),
    ],
)
def test_what_a_history_means_in_whatever_order_it_is_given(history, kinds):
    runs = nights(*(spec("A", OUTCOMES[letter]) if letter != "-" else None for letter in history))
    assert found(runs) == found(runs[::-1]) == found(runs[-1:], runs) == {kind: ["A"] for kind in kinds}


def test_one_repeated_run_can_show_flakiness():
    assert found([run(spec("A", "failed", runs=["passed", "failed"]))]) == {"failing": ["A"], "flaky": ["A"]}
    assert found([run(spec("A", "error", runs=["passed", "error"]))]) == {"error": ["A"]}


@pytest.mark.parametrize(
    ("seconds", "is_slower"),
    [
        ([2, 2, 2, 4], True),
        ([2, 2, 2, 3.9], False),
        ([0.1, 0.1, 0.1, 1], False),
        ([2, 5, 2, 4], False),
        ([2, 2, 40], False),
    ],
)
def test_a_slowdown_stands_out_of_the_noise(seconds, is_slower):
    assert found(nights(*(spec("A", seconds=each) for each in seconds))) == ({"slower": ["A"]} if is_slower else {})


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"environment": environment(kubernetes="v1.34.4", digest="sha256:bb")}, "new"),
        ({"environment": environment(kubernetes="v1.33.0")}, "failing"),
        ({"environment": environment(operator="other")}, "failing"),
        ({"options": ["--faults"]}, "failing"),
    ],
)
def test_only_the_same_setup_is_history(change, kind):
    assert found([run(spec("A")), run(spec("A", "failed"), night=1, **change)]) == {kind: ["A"]}


def test_a_later_run_of_another_suite_hides_no_failure():
    assert found([run(spec("A", "failed")), run(spec("B"), night=1)]) == {"failing": ["A"]}


def test_a_baseline_counts_even_if_it_was_run_afterwards():
    assert found([run(spec("A", "failed"))], [run(spec("A"), night=1)]) == {"new": ["A"]}


def test_last_nights_pass_never_stands_in_for_tonight():
    tonight = run(night=1, environment=None, verdict="error", reason="no cluster")
    assert [series.runs for series in compare([tonight], [run(spec("A"))]).series] == [[tonight]]


def test_the_summary_keeps_text_as_text_and_fits_a_job_summary():
    hostile = "`` | <img src=x> [a](b) *b*\n```\n# c\n~~~\r</pre>"
    specs = [spec(f"{number}{hostile}", "failed", message=hostile * 100) for number in range(1000)]
    summary = summary_of(compare([run(*specs, environment=environment(operator=hostile), reason=hostile)], []))
    tokens = MarkdownIt().enable("table").parse(summary)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("img" in child.content for child in inline if child.type == "text")
    assert [token.type for token in tokens].count("heading_open") == 2
    assert "1000 failed" in [child.content for child in inline]
    assert len(summary) < 100_000


def test_the_command_prints_a_summary_and_writes_a_page(tmp_path, capsys):
    old, new = (saved(tmp_path / each.run, each) for each in nights(spec("A"), spec("A", "failed")))
    assert main(["compare", str(new), "--earlier", str(old), f"--out={tmp_path}/pages/all.html"]) == 0
    assert "### New failures (1)" in capsys.readouterr().out
    assert "New failures" in (tmp_path / "pages/all.html").read_text()
    assert main(["compare", str(new), f"--out={new}/results.json"]) == 4
    assert main(["compare", str(tmp_path)]) == 4
    assert "has no results.json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("title", "is_advice", "kinds"),
    [("it stays", False, ["failing"]), ("it panics", False, ["new"]), ("it is loud", True, ["failing", "advice"])],
)
def test_a_rule_that_already_failed_hides_no_new_bug_or_advice(title, is_advice, kinds):
    def finding(id, title, is_advice=False):
        return Finding(id=id, title=title, is_advice=is_advice, wanted="", seen="", replay="", folder="")

    before = spec("A", "failed", findings=[finding("A one", "it stays")])
    now = spec("A", "failed", findings=[finding("A two", "it stays"), finding("A three", title, is_advice)])
    assert [*found(nights(before, now))] == kinds
