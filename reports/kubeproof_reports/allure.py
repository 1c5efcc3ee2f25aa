"""Allure's result files."""

import hashlib
import html
import json
import re
import uuid
from pathlib import Path
from typing import Any, TypeAlias

from kubeproof_reports import words
from kubeproof_reports.junit import run_as_spec
from kubeproof_reports.output import ALLURE, file_in, write
from kubeproof_reports.results import Results, SpecResult

_Json: TypeAlias = dict[str, Any]

_STATUS = {"passed": "passed", "failed": "failed", "error": "broken", "survived": "passed", "finding": "failed"}
_CATEGORIES = [
    {"name": "Failed", "matchedStatuses": ["failed"]},
    {"name": "Could not be judged", "matchedStatuses": ["broken"]},
    {"name": "Known failures", "matchedStatuses": ["skipped"], "messageRegex": "(?s)known_failure:.*"},
    {"name": "Advice", "matchedStatuses": ["skipped"], "messageRegex": "(?s)advice:.*"},
    {"name": "Not claimed by the target", "matchedStatuses": ["skipped"], "messageRegex": "(?s)unsupported:.*"},
]


def write_allure(results: Results, out: Path) -> None:
    setup = _setup(results)
    for spec in results.specs + run_as_spec(results):
        result = _result(spec, setup)
        for name in spec.attachments:
            if file := file_in(out, name):
                source = f"{uuid.uuid4()}-attachment.txt"
                write(out, f"{ALLURE}/{source}", file.read_bytes())
                result["attachments"].append({"name": words.name_in_dump(name), "source": source, "type": "text/plain"})
        write(out, f"{ALLURE}/{result['uuid']}-result.json", json.dumps(result))
    facts = "".join(f"{_property(name)}={_property(value)}\n" for name, value in words.facts_of(results).items())
    write(out, f"{ALLURE}/environment.properties", facts)
    write(out, f"{ALLURE}/categories.json", json.dumps(_CATEGORIES))


def _setup(results: Results) -> dict[str, str]:
    """Allure takes results with one history id for retries, and shows only the last. These keep setups apart."""
    operator = results.environment and results.environment.operator
    setup = {
        "operator": operator.name if operator else "",
        "cluster": words.place_of(results) if results.environment else "",
        "options": words.repeat_and_fault_options(results),
    }
    return {name: value for name, value in setup.items() if value}


def _result(spec: SpecResult, setup: dict[str, str]) -> _Json:
    suite = words.suite_of(spec)
    labels = [("suite", suite), ("epic", suite), ("feature", spec.feature), ("tag", spec.level)]
    labels += [("tag", "hot loop" if spec.hot_loops else None), ("framework", "kubeproof")]
    message = f"{spec.outcome}: {spec.reason}" if spec.reason else spec.message
    return _step(spec.title, spec.outcome, spec.started, spec.seconds) | {
        "uuid": str(uuid.uuid4()),
        "testCaseId": _digest(suite, spec.id),
        "historyId": _digest(suite, spec.id, setup),
        "fullName": f"{suite}.{spec.id}",
        "descriptionHtml": _description(spec),
        "statusDetails": {"message": message, "trace": spec.message if spec.reason else None, "flaky": spec.is_flaky},
        "labels": [{"name": name, "value": value} for name, value in labels if value],
        "parameters": [{"name": name, "value": value} for name, value in setup.items()],
        "steps": _steps(spec),
        "attachments": [],
    }


def _description(spec: SpecResult) -> str:
    """As HTML, since a plain one would be read as Markdown."""
    paragraphs = [spec.requirement, *(f"Hot loop: {loop}" for loop in spec.hot_loops)]
    if spec.requests:
        requests = ", ".join(f"{each.count} {each.title}" for each in spec.requests)
        paragraphs.append(f"The operator's requests: {requests}.")
    return "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs if text)


def _steps(spec: SpecResult) -> list[_Json]:
    steps: list[_Json] = []
    levels = [steps]
    for step in spec.steps:
        entry = _step(step.title, "failed" if step.failed else "passed", step.started, step.seconds)
        del levels[step.depth + 1 :]
        levels[-1].append(entry)
        levels.append(entry["steps"])
    for number, run in enumerate(spec.runs, 1):
        steps.append(_step(f"Run {number}", run.outcome, run.started, run.seconds, run.message or run.reason))
    for trial in spec.trials:
        title = f"Fault, {words.spaced(trial.outcome)}: {trial.sentence}"
        steps.append(_step(title, trial.outcome, spec.started + spec.seconds, trial.seconds, trial.detail))
    return steps


def _step(name: str, outcome: str, started: float, seconds: float, detail: str | None = None) -> _Json:
    return {
        "name": name,
        "status": _STATUS.get(outcome, "skipped"),
        "statusDetails": {"message": detail},
        "start": int(started * 1000),
        "stop": int((started + seconds) * 1000),
        "steps": [],
    }


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _property(text: str) -> str:
    """Java's properties take any character as the escapes of its UTF-16 units."""

    def escaped(found: re.Match[str]) -> str:
        return "".join(f"\\u{unit}" for unit in found[0].encode("utf-16-be").hex(" ", 2).split())

    return re.sub(r"[^\w.,()/-]", escaped, text, flags=re.ASCII)
