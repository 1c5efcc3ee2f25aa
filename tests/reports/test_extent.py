"""Every report tells a rule that was barely tried from one that held throughout."""

import pytest

from hack.corpus import table_of
from kubeproof_reports import github
from kubeproof_reports.findings import why_inconclusive
from kubeproof_reports.html import report_page
from kubeproof_reports.junit import junit_of
from kubeproof_reports.results import Cases, Check, Finding
from tests.reports.made import run, spec


def rule(judged, outcome="passed", **fields):
    return spec("OP-29", outcome, cases=Cases(of="faults", total=44, tried=judged, judged=judged), **fields)


@pytest.mark.parametrize("judged", [1, 44])
def test_each_report_says_so(judged, tmp_path):
    results = run(rule(judged))
    for text in (github.job_summary(results), report_page(results, tmp_path), junit_of(results).decode()):
        assert ("arely tried: judged 1 of 44 faults" in text) == (judged == 1)


@pytest.mark.parametrize(
    ("minimum", "is_met"), [({"OP-29": 3}, True), ({"OP-29": 4}, False), ({"rules": 2}, False), ({"cases": 3}, True)]
)
def test_a_minimum(minimum, is_met):
    assert (why_inconclusive([rule(3)], Check(minimum=minimum)) is None) == is_met


def test_the_table_of_a_corpus():
    finding = Finding(id="OP-29 a kill", title="it differs", wanted="", seen="", replay="", folder="")
    lines = table_of({"a.yaml": run(rule(3, "failed", findings=[finding])), "b.yaml": "no such file"}).splitlines()
    assert [" ".join(each.split()) for each in lines[1:]] == [
        "a.yaml failed 9 1 of 1 1 3 of 44 1 0 0",
        "b.yaml no results - - - - - - -",
        "",
        "a.yaml: OP-29 a kill: it differs",
        "b.yaml: no such file",
    ]
