"""From the exception that ended a phase to a failure as data, redacted, and the command that replays it."""

import dataclasses
import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from kubeproof.errors import KubeproofError
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.context import SpecContext
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import RUN
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.plugin.running.state import STATE
from kubeproof.settings import ENVIRONMENT
from kubeproof.system.redaction.redactor import Redactor
from kubeproof_reports.results import Failure
from kubeproof_reports.words import cut

_LONGEST_VALUE = 1000
_NOT_THE_SPECS = ("/_pytest/", "/pluggy/", "/kubeproof/plugin/")


def failure_of(
    item: pytest.Item, call: pytest.CallInfo[None], error: BaseException, context: SpecContext | None
) -> Failure:
    if call.excinfo and not isinstance(error, ExpectationFailed | KubeproofError):
        failure = Failure(headline=call.excinfo.exconly(tryshort=True), traceback=_traceback(item, call.excinfo))
    else:
        failure = error.failure.model_copy() if isinstance(error, ExpectationFailed) else Failure(headline=str(error))
        lines = [each.lineno + 1 for each in call.excinfo.traceback if each.path == item.path] if call.excinfo else []
        failure.location = f"{shortest(item.path)}:{lines[-1]}" if lines else None
    if context:
        failure.faults = [firing.fault.sentence for firing in context.firings if firing.at]
        at = error.at if isinstance(error, ExpectationFailed) else None
        if call.when != "teardown" and (step := context.steps.blame(error, at)):
            failure.step = step.title
    return failure


def redacted(failure: Failure, redactor: Redactor) -> Failure:
    details = [
        vars(each) | {side: _value(getattr(each, side), each.path, redactor) for side in ("wanted", "seen")}
        for each in failure.details
    ]
    failure = Failure(**redactor.strings(vars(failure) | {"details": details}))
    if failure.traceback:
        failure.headline = failure.headline.partition("\n")[0]
    return failure


def _value(value: object, path: str | None, redactor: Redactor) -> Any:
    """Searched as text, since a number or a key can be a secret, and beside its path, whose name may say that it is."""
    text = redactor.text(f"{path}: {json.dumps(value, default=str, ensure_ascii=False)}").partition(": ")[2]
    try:
        return json.loads(text, parse_constant=str) if len(text) <= _LONGEST_VALUE else cut(text, _LONGEST_VALUE)
    except ValueError:  # What was hidden was not within a string.
        return text


def _traceback(item: pytest.Item, excinfo: pytest.ExceptionInfo[BaseException]) -> str:
    """Short unless another style is asked for: the long one prints every argument, and fills the screen."""
    if item.config.option.tbstyle != "auto":
        return str(item.repr_failure(excinfo))
    own = excinfo.traceback.cut(path=item.path).filter(excinfo)
    excinfo.traceback = own.filter(lambda entry: not any(part in str(entry.path) for part in _NOT_THE_SPECS)) or own
    return str(excinfo.getrepr(style="short", tbfilter=False))


def replay_command(item: pytest.Item, more: Sequence[str] = (), *, is_portable: bool = False) -> str:
    """One that `is_portable` names no folder of this machine."""
    run, spec, context = item.config.stash[RUN], item.stash[SPEC], item.stash[STATE].context
    settings = run.settings
    if is_portable:
        paths = {name: getattr(settings, name) for name in ("target", "kubeconfig", "assets")}
        relative: dict[str, Any] = {
            name: os.path.relpath(path) for name, path in paths.items() if path and path[0] == "/"
        }
        settings = dataclasses.replace(settings, **relative)
    if settings.cluster == "auto" and context and context.reservation.facts.cluster != "existing":
        settings = dataclasses.replace(settings, cluster=context.reservation.facts.cluster)
    attempt, groups = item.stash.get(ATTEMPT, None), [*ENVIRONMENT, "dialect"]
    if attempt and attempt.fault:
        settings = dataclasses.replace(settings, faults=False, fault_budget=None, fault=str(attempt.fault))
        groups.append("faults")
    if spec.suite:
        focus = "^" + re.escape(spec.id).replace("\\-", "-") + "$"
        words = ["kubeproof", "run", spec.suite, f"--focus={focus}", f"--seed={run.seed}"]
        return shlex.join([*words, *settings.flags(groups), *more])
    test = shortest(item.path) + "".join(item.nodeid.partition("::")[1:])
    return shlex.join(["pytest", test, f"--kube-seed={run.seed}", *settings.flags(groups, "kube-")])


def shortest(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
