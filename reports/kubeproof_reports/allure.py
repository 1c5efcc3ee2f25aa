"""Allure's result files."""

import hashlib
import uuid
from pathlib import Path

from allure_commons import model2
from allure_commons.logger import AllureFileLogger

from kubeproof_reports.junit import run_as_spec, title_of
from kubeproof_reports.results import Results, SpecResult

_STATUS = {"passed": "passed", "failed": "failed", "error": "broken"}


def write_allure(results: Results, folder: Path, attachments_in: Path) -> None:
    logger = AllureFileLogger(folder)
    for spec in results.specs + run_as_spec(results):
        identity = hashlib.sha256(f"{spec.suite}/{spec.id}".encode()).hexdigest()[:32]
        labels = {"suite": spec.suite, "feature": spec.feature, "tag": spec.level, "framework": "kubeproof"}
        result = model2.TestResult(
            uuid=str(uuid.uuid4()),
            historyId=identity,
            testCaseId=identity,
            name=title_of(spec),
            fullName=f"{spec.suite or 'tests'}.{spec.id}",
            description=spec.requirement,
            status=_STATUS.get(spec.outcome, "skipped"),
            start=int(spec.started * 1000),
            stop=int((spec.started + spec.seconds) * 1000),
            labels=[model2.Label(name=name, value=value) for name, value in labels.items() if value],
        )
        if spec.outcome != "passed":
            message = f"{spec.outcome}: {spec.reason}" if spec.reason else spec.message
            result.statusDetails = model2.StatusDetails(message=message, trace=spec.message if spec.reason else None)
        _add_steps(result, spec)
        for attachment in spec.attachments:
            source = f"{uuid.uuid4()}-attachment.txt"
            logger.report_attached_file(attachments_in / attachment, source)
            result.attachments.append(model2.Attachment(name=Path(attachment).name, source=source, type="text/plain"))
        logger.report_result(result)


def _add_steps(result: model2.TestResult, spec: SpecResult) -> None:
    parents: list[model2.ExecutableItem] = [result]
    for step in spec.steps:
        entry = model2.TestStepResult(
            name=step.title,
            status="failed" if step.failed else "passed",
            start=int(step.started * 1000),
            stop=int((step.started + step.seconds) * 1000),
        )
        del parents[step.depth + 1 :]
        parents[-1].steps.append(entry)
        parents.append(entry)
