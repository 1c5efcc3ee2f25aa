"""Allure's result files."""

import hashlib
import html
import json
import re
import uuid
from pathlib import Path

from allure_commons import model2
from allure_commons.logger import AllureFileLogger

from kubeproof_reports import words
from kubeproof_reports.folder import file_in
from kubeproof_reports.junit import run_as_spec
from kubeproof_reports.results import Results, SpecResult

_STATUS = {"passed": "passed", "failed": "failed", "error": "broken", "survived": "passed", "finding": "failed"}
_CATEGORIES = [
    {"name": "Failed", "matchedStatuses": ["failed"]},
    {"name": "Could not be judged", "matchedStatuses": ["broken"]},
    {"name": "Known failures", "matchedStatuses": ["skipped"], "messageRegex": "(?s)known_failure:.*"},
    {"name": "Not claimed by the target", "matchedStatuses": ["skipped"], "messageRegex": "(?s)unsupported:.*"},
]


def write_allure(results: Results, folder: Path, attachments_in: Path) -> None:
    logger = AllureFileLogger(folder)
    setup = _setup(results)
    for spec in results.specs + run_as_spec(results):
        result = _result(spec, setup)
        for name in spec.attachments:
            if file := file_in(attachments_in, name):
                logger.report_attached_file(file, _attach(result, "/".join(Path(name).parts[2:]) or name))
        if spec.requests or spec.hot_loops:
            logger.report_attached_data(_api_use(spec), _attach(result, "the operator's requests"))
        logger.report_result(result)
    facts = "".join(f"{_property(name)}={_property(value)}\n" for name, value in words.facts_of(results).items())
    (folder / "environment.properties").write_text(facts, encoding="ascii")
    (folder / "categories.json").write_text(json.dumps(_CATEGORIES), encoding="ascii")


def _setup(results: Results) -> dict[str, str]:
    """Allure takes results with one history id for retries, and shows only the last. These keep setups apart."""
    operator = results.environment and results.environment.operator
    setup = {
        "operator": operator.name if operator else "",
        "cluster": words.place_of(results) if results.environment else "",
        "options": words.hardships_of(results),
    }
    return {name: value for name, value in setup.items() if value}


def _result(spec: SpecResult, setup: dict[str, str]) -> model2.TestResult:
    suite = words.suite_of(spec)
    labels = [("suite", suite), ("epic", suite), ("feature", spec.feature), ("tag", spec.level)]
    labels += [("tag", "hot loop" if spec.hot_loops else None), ("framework", "kubeproof")]
    result = model2.TestResult(
        uuid=str(uuid.uuid4()),
        testCaseId=_digest(suite, spec.id),
        historyId=_digest(suite, spec.id, setup),
        name=spec.title,
        fullName=f"{suite}.{spec.id}",
        descriptionHtml=html.escape(spec.requirement or ""),  # A plain description would be read as Markdown.
        status=_STATUS.get(spec.outcome, "skipped"),
        start=int(spec.started * 1000),
        stop=int((spec.started + spec.seconds) * 1000),
        labels=[model2.Label(name=name, value=value) for name, value in labels if value],
        parameters=[model2.Parameter(name=name, value=value) for name, value in setup.items()],
    )
    if spec.outcome != "passed":
        result.statusDetails = model2.StatusDetails(
            message=f"{spec.outcome}: {spec.reason}" if spec.reason else spec.message,
            trace=spec.message if spec.reason else None,
            flaky=spec.is_flaky,
        )
    _add_steps(result, spec)
    for number, run in enumerate(spec.runs, 1):
        result.steps.append(_step(f"Run {number}", run.outcome, run.started, run.seconds, run.message or run.reason))
    for trial in spec.trials:
        title = f"Fault, {words.spaced(trial.outcome)}: {trial.sentence}"
        result.steps.append(_step(title, trial.outcome, spec.started + spec.seconds, trial.seconds, trial.detail))
    return result


def _add_steps(result: model2.TestResult, spec: SpecResult) -> None:
    parents: list[model2.ExecutableItem] = [result]
    for step in spec.steps:
        entry = _step(step.title, "failed" if step.failed else "passed", step.started, step.seconds)
        del parents[step.depth + 1 :]
        parents[-1].steps.append(entry)
        parents.append(entry)


def _step(name: str, outcome: str, started: float, seconds: float, detail: str | None = None) -> model2.TestStepResult:
    return model2.TestStepResult(
        name=name,
        status=_STATUS.get(outcome, "skipped"),
        statusDetails=model2.StatusDetails(message=detail) if detail else None,
        start=int(started * 1000),
        stop=int((started + seconds) * 1000),
    )


def _attach(result: model2.TestResult, name: str) -> str:
    source = f"{uuid.uuid4()}-attachment.txt"
    result.attachments.append(model2.Attachment(name=name, source=source, type="text/plain"))
    return source


def _api_use(spec: SpecResult) -> str:
    lines = [f"{each.count:6} {each.verb} {each.resource}, {each.refused} refused" for each in spec.requests]
    return "\n".join([*(f"Hot loop: {loop}" for loop in spec.hot_loops), *lines, ""])


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _property(text: str) -> str:
    """Java's properties take any character as the escapes of its UTF-16 units."""
    return re.sub(r"[^\w.,()/-]", lambda found: "\\u" + _units(found[0]).replace(" ", "\\u"), text, flags=re.ASCII)


def _units(character: str) -> str:
    return character.encode("utf-16-be").hex(" ", 2)
