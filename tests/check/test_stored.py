"""Stored findings. The files of tests/check/stored are as a release wrote them, and are never edited."""

import codecs
import json
from pathlib import Path

import pytest

from kubeproof.check import stored
from kubeproof.check.rules import RULES
from tests.check.recorded import traces_of

WRITTEN = Path(__file__).parent / "stored/scenario-v1.json"


def read(folder):
    problems = []
    return [*stored.read_all(folder, problems.append)], problems


@pytest.mark.parametrize("save", [bytes, lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n")])
def test_version_1_opens_whole(tmp_path, save):
    (tmp_path / "a.json").write_bytes(save(WRITTEN.read_bytes()))
    [finding], problems = read(tmp_path)
    assert (finding.as_data(), problems) == (json.loads(WRITTEN.read_bytes()), [])


@pytest.mark.parametrize("rule", RULES)
def test_each_rules_scenarios_come_back_as_they_were(rule):
    for trace in traces_of(rule).values():
        finding = stored.Stored(version=1, rule=rule, instance="a", title="b", scenario=trace.scenario)
        assert stored.parse(json.loads(json.dumps(finding.as_data())), "it") == finding


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2', "needs a newer kubeproof"),
        ('"do": "create"', '"do": "explode"', "is damaged: scenario.steps.0"),
        ('"do": "create"', '"do": "create", "pach": {}', "is damaged: scenario.steps.0.create.pach"),
        ('"OP-', '"XX-', "which is no rule"),
        ('"name": "shop"', '"nam": "shop"', "its sample is no manifest"),
        ("}", "", "is damaged"),
    ],
)
def test_a_damaged_one_is_named_and_the_others_are_still_read(tmp_path, old, new, complaint):
    (tmp_path / "bad.json").write_text(WRITTEN.read_text().replace(old, new))
    (tmp_path / "good.json").write_text(WRITTEN.read_text())
    found, [problem] = read(tmp_path)
    assert (len(found), complaint in problem, "bad.json" in problem) == (1, True, True), problem
