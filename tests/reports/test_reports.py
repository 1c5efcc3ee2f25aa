import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kubeproof_reports.output import write_reports
from kubeproof_reports.results import Results

STORED = Path(__file__).with_name("results-v1.json")


def test_a_stored_version_1_file_opens_whole():
    def holds(stored, loaded):
        if isinstance(stored, dict):
            return all(holds(value, loaded[key]) for key, value in stored.items())
        return (
            all(holds(*pair) for pair in zip(stored, loaded, strict=True))
            if isinstance(stored, list)
            else stored == loaded
        )

    assert holds(json.loads(STORED.read_text()), Results.load(STORED).model_dump(mode="json"))


def test_any_text_stays_text(tmp_path):
    results = Results.load(STORED)
    [failed] = [spec for spec in results.specs if spec.outcome == "failed"]
    failed.message = "</failure> & \x1b[31m \x00 ]]>"
    write_reports(results, tmp_path)
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text == "</failure> & \ufffd[31m \ufffd ]]>"
    assert Results.load(tmp_path / "results.json") == results


@pytest.mark.parametrize("verdict", ["interrupted", "error", "bad_usage", "nothing_passed"])
def test_a_run_cut_short_is_not_green_in_junit_or_allure(tmp_path, verdict):
    results = Results.load(STORED)
    results.verdict, results.specs = verdict, [spec for spec in results.specs if spec.outcome == "passed"]
    write_reports(results, tmp_path)
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"
    assert "broken" in [
        json.loads(path.read_text())["status"] for path in tmp_path.glob("allure-results/*-result.json")
    ]
