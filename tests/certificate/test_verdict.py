"""Results, from the sample's run with other outcomes."""

from xml.etree import ElementTree

import pytest

from kubeproof_reports.certificate.badge import badge
from kubeproof_reports.certificate.catalogue import BUILT_IN, every_catalogue
from kubeproof_reports.certificate.readme import Steps, readme
from kubeproof_reports.certificate.rejected import Rejected
from kubeproof_reports.certificate.verdict import StatedSuite, Statement, report_on
from kubeproof_reports.results import Results
from tests.certificate.forgery import SAMPLE

[CATALOGUE] = [each for each in every_catalogue(BUILT_IN) if each.digest in (SAMPLE / "conformance.yaml").read_text()]
CORE, RESTART = "BJ-13", "BJ-32"


def report_with(outcomes, exercised=lambda spec: None):
    results = Results.load(SAMPLE / "results.json")
    for spec in results.specs:
        spec.outcome = outcomes.get(spec.id, spec.outcome)
        spec.exercised = exercised(spec)
    results.verdict = "failed" if "failed" in outcomes.values() else "passed"
    return report_on(results, Statement([StatedSuite(CATALOGUE, "0.1.0")]))


@pytest.mark.parametrize(
    ("outcomes", "overall", "core", "extended"),
    [
        ({}, "success", "success", "success"),
        ({RESTART: "unsupported"}, "success", "success", "success"),
        ({RESTART: "skipped"}, "partial", "success", "partial"),
        ({CORE: "skipped"}, "partial", "partial", "success"),
        ({CORE: "failed", RESTART: "skipped"}, "failure", "failure", "partial"),
        ({CORE: "failed", "BJ-01": "skipped"}, "failure", "failure", "success"),
        ({CORE: "known_failure"}, "failure", "failure", "success"),
        ({RESTART: "known_failure"}, "failure", "success", "failure"),
    ],
)
def test_the_worst_outcome_decides(outcomes, overall, core, extended):
    report = report_with(outcomes)
    [suite] = report.suites
    assert (report.result, suite.core.result, suite.extended.result) == (overall, core, extended)


@pytest.mark.parametrize("outcome", ["passed", "unsupported", "skipped", "failed", "known_failure"])
def test_a_feature_is_supported_only_if_it_was_shown(outcome):
    extended = report_with({RESTART: outcome}).suites[0].extended
    assert ("restart" in extended.supported_features) == (outcome == "passed")
    assert ("restart" in extended.unsupported_features) == (outcome == "unsupported")


def test_a_feature_cannot_be_claimed_for_only_its_passing_specs():
    one, _, *_ = [spec.id for spec in CATALOGUE.specs if spec.feature == "live-edits"]
    with pytest.raises(Rejected, match="for all of its specs or for none: live-edits"):
        report_with({one: "unsupported"})


@pytest.mark.parametrize("seen", ["nothing", "unknown", None])
def test_a_pass_that_exercised_nothing_is_not_counted_and_supports_no_feature(seen):
    report = report_with({}, lambda spec: seen if spec.id == RESTART else "operator")
    extended = report.suites[0].extended
    assert (report.result, extended.statistics.passed, extended.unexercised_tests) == ("partial", 8, [RESTART])
    assert "restart" not in extended.supported_features


def test_a_suite_that_exercised_nothing_gets_no_certificate_unless_it_failed():
    with pytest.raises(Rejected, match="no spec of broadcastjob was seen to exercise the operator"):
        report_with({CORE: "skipped"}, lambda spec: "nothing")
    report = report_with({CORE: "failed"}, lambda spec: "nothing")
    assert (report.result, report.suites[0].core.statistics.passed) == ("failure", 0)


def test_a_vendors_words_stay_text():
    words = "<b>[x](y)|\n# `z`"
    report = report_with({})
    report = report.model_copy(
        update={
            "implementation": report.implementation.model_copy(update={"project": words}),
            "suites": [report.suites[0].model_copy(update={"name": '<script a="b">&'})],
        }
    )
    page = readme(report, Steps(["kubeproof", "--target=a b;\nc"], {}, "sha256:0"), signed=False)
    assert page.startswith(r"# Conformance of \<b\>\[x\](y)\|\\n\# \`z\` 0.1.0" + "\n")
    assert page.endswith("    kubeproof '--target=a b;\\nc'\n")
    texts = [each.text for each in ElementTree.fromstring(badge(report)).findall("{*}text")]
    assert texts == ['kubeproof: <script a="b">&', "success"]
