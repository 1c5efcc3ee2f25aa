import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kubeproof_reports.html import report_page
from kubeproof_reports.html.overview import anchor_of
from kubeproof_reports.results import BadResults, Results, StepResult, Trial
from kubeproof_reports.writing import write_reports
from tests.certificate.forgery import FOUR_SUITES, OF_0_2_0
from tests.reports.made import environment, run, spec

STORED = Path(__file__).with_name("results-v1.json")


RELEASED = [
    STORED,
    FOUR_SUITES / "results.json",
    OF_0_2_0 / "results.json",
    *sorted(STORED.parent.glob("stored/results-*.json")),
]


@pytest.mark.parametrize("file", RELEASED)
def test_a_stored_file_still_gets_its_page(file):
    results = Results.load(file)
    page = report_page(results, file.parent)
    assert [spec.id for spec in results.specs if f'id="{anchor_of(spec.id)}"' not in page] == []


@pytest.mark.parametrize("file", RELEASED)
def test_a_stored_version_1_file_opens_whole(file):
    def holds(stored, loaded):
        if isinstance(stored, dict):
            return all(holds(value, loaded[key]) for key, value in stored.items())
        return (
            all(holds(*pair) for pair in zip(stored, loaded, strict=True))
            if isinstance(stored, list)
            else stored == loaded
        )

    assert holds(json.loads(file.read_text()), Results.load(file).model_dump(mode="json"))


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


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:300], "is cut short or is not JSON"),
        (lambda text: b"", "is cut short or is not JSON"),
        (lambda text: b"[" * 100_000, "is cut short or is not JSON"),
        (lambda text: b"[]", "is not kubeproof's results"),
        (lambda text: b'{"version": 2}', "is version 2, and needs a newer kubeproof"),
        (lambda text: text.decode().encode("utf-16"), "is not UTF-8 text"),
        (lambda text: text.replace(b'"unsupported"', b'"fine"'), "specs.1.outcome"),
        (lambda text: text.replace(b"9.5", b"NaN"), "seconds"),
        (lambda text: text.replace(b"00Z", b"00"), "started"),
        (lambda text: text.replace(b"BJ-07", b"BJ-13"), "more than one result for BJ-13"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, edit, message):
    (tmp_path / "bad.json").write_bytes(edit(STORED.read_bytes()))
    with pytest.raises(BadResults, match=f"bad.json .*{message}"):
        Results.load(tmp_path / "bad.json")


def test_a_file_that_an_editor_on_windows_has_saved_opens(tmp_path):
    (tmp_path / "saved.json").write_text(STORED.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Results.load(tmp_path / "saved.json") == Results.load(STORED)


def allure_result(folder, results):
    folder.mkdir()
    write_reports(results, folder)
    [file] = folder.glob("allure-results/*-result.json")
    return json.loads(file.read_text())


def test_allures_history_follows_a_spec_within_one_setup(tmp_path):
    first, later, other_spec, other_setup = (
        allure_result(tmp_path / str(number), results)["historyId"]
        for number, results in enumerate(
            [
                run(spec("A")),
                run(spec("A", "failed", name="test_renamed"), night=1, environment=environment(kubernetes="v1.34.9")),
                run(spec("B")),
                run(spec("A"), environment=environment(operator="other")),
            ]
        )
    )
    assert first == later
    assert len({first, other_spec, other_setup}) == 3


def test_allure_gets_labels_steps_runs_faults_and_the_environment(tmp_path):
    steps = [
        StepResult(title=title, depth=depth, started=0, seconds=1, failed=False) for depth, title in enumerate("ab")
    ]
    trials = [Trial(fault="f", sentence="A crash", outcome="not_fired", seconds=1)]
    flaky = spec("A", "failed", runs=["passed", "failed"], feature="pause", steps=steps, trials=trials)
    result = allure_result(tmp_path / "out", run(flaky, environment=environment(operator="é\nx=1")))
    assert {("suite", "jobs"), ("feature", "pause")} < {(each["name"], each["value"]) for each in result["labels"]}
    assert [(step["name"], step["status"]) for step in result["steps"]] == [
        ("a", "passed"),
        ("Run 1", "passed"),
        ("Run 2", "failed"),
        ("Fault, not fired: A crash", "skipped"),
    ]
    assert (result["steps"][0]["steps"][0]["name"], result["statusDetails"]["flaky"]) == ("b", True)
    properties = (tmp_path / "out/allure-results/environment.properties").read_text()
    assert properties.encode().decode("unicode_escape").startswith("Operator=é\nx=1 1.0 (process)\nDigest=")
    assert "\nx" not in properties
