"""The evidence about a failed spec: gathered before teardown, whole in its folder, within bounds in results.json."""

import time
from pathlib import Path
from typing import Any

import allure
import pytest

from kubeproof.debug.dump import Dump, gather, safe_name
from kubeproof.errors import ClusterError, RunAborted
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.guards import vanished_nodes
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import REPETITION, RUN
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.plugin.running.redacting import Redaction
from kubeproof.plugin.running.state import STATE
from kubeproof.system.redaction.redactor import Redactor
from kubeproof_reports import output
from kubeproof_reports.results import Detail, Failure
from kubeproof_reports.words import cut

_MOMENTS = 1000
_MOMENT_TEXT = 500
_DETAILS = 50
_LONGEST_TEXT = 4000


def gather_evidence(item: pytest.Item, error: BaseException, dump: Dump, redaction: Redaction) -> bool:
    """Fill the dump, and say whether the environment is to blame."""
    kube, context = item.stash[STATE].kube, item.stash[STATE].context
    if not (kube and context):
        return False
    broken, vanished = context.reservation.error, []
    if isinstance(broken, RunAborted):
        return True
    failed_at = error.at if isinstance(error, ExpectationFailed) else time.time()
    if broken and broken is not error:
        dump.suspect(str(broken))
    with dump.gathering("the fake nodes"):
        if vanished := vanished_nodes(context):
            dump.suspect(
                f"something other than this spec removed the fake node {', '.join(vanished)}, as a cloud's node "
                "controller does. That is an error of the environment, not of the operator"
            )
    outage = next((each.watch.outage for each in context.history.streams.values() if each.watch.outage), None)
    if outage and not broken:
        dump.suspect(f"the API server was away during this spec, so it says nothing of the operator: {outage}")
    gather(dump, kube.operator, context, redaction.redactor, failed_at)
    if not (outage or dump.problems):
        redaction.read_secrets()
    context.history.guards.clear()  # So that a hook may wait.
    with dump.gathering("an after-failure hook"):
        item.ihook.pytest_kubeproof_after_failure(kube=kube, dump=dump)
    return bool(vanished or outage) or isinstance(broken, ClusterError)


def write_dump(item: pytest.Item, dump: Dump, redactor: Redactor) -> list[Path]:
    out, written = item.config.stash[RUN].out, []
    folder = Path(output.FAILURES, safe_name(item.stash[SPEC].id))
    if REPETITION in item.stash:
        folder /= f"run-{item.stash[REPETITION]}"
    if attempt := item.stash.get(ATTEMPT, None):
        folder /= safe_name(str(attempt.fault or "clean"))
    with dump.gathering("writing it"):
        for name, text in dump.files.items():
            written.append(output.write(out, folder / name, redactor.text(text)))
            allure.attach.file(written[-1], name, allure.attachment_type.TEXT)  # For pytest's own --alluredir.
    return written


def stored_timeline(dump: Dump, redactor: Redactor) -> list[dict[str, Any]]:
    marks = [moment for moment in dump.moments[:-_MOMENTS] if moment.object is None]
    return [
        moment.model_dump()
        | {"object": moment.object and redactor.text(moment.object), "text": redactor.text(moment.text)[:_MOMENT_TEXT]}
        for moment in (*marks, *dump.moments[-_MOMENTS:])
    ]


def stored_failure(failure: Failure) -> Any:
    """Of one that is already redacted."""
    details, half = failure.details, _DETAILS // 2
    if len(details) > _DETAILS:  # The differences come first, and the hints last.
        details = [*details[:half], Detail(text=f"... {len(details) - _DETAILS} more in summary.txt"), *details[-half:]]
    lists = {"details": details, "faults": failure.faults[:_DETAILS], "not_dumped": failure.not_dumped[:_DETAILS]}
    return _storable(failure.model_copy(update=lists).model_dump())


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(key): _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_storable, value)]
    # A file's name may hold what is not UTF-8.
    return cut(value.encode(errors="backslashreplace").decode(), _LONGEST_TEXT) if isinstance(value, str) else value
