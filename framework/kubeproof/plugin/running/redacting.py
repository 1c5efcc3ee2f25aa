"""Redacting what pytest and its other plugins are given: reports, warnings, and Allure's own results."""

import contextlib
import linecache
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import allure_commons
import pytest

from kubeproof.api import name_of
from kubeproof.debug.redaction import redactor_for
from kubeproof.debug.timeline import TIMELINE_CHANGES
from kubeproof.errors import KubeproofError
from kubeproof.kube.context import SpecContext
from kubeproof.system.redaction.finding import Secret, secrets_in
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets
from kubeproof.targets.target import Target

T = TypeVar("T")
_COMPARISONS = 20  # A check's function may fail an assert on each of thousands of states.
_ALLURE_TEXTS = ("name", "description", "descriptionHtml", "message", "trace", "value")
_ALLURE_PARTS = ("statusDetails", "steps", "parameters", "befores", "afters")


class Redaction:
    """One for each process that runs specs. What it has learnt from one spec it hides in all later ones."""

    def __init__(self, config: pytest.Config, target: Target | None) -> None:
        self._redactor = redactor_for(target)
        self._context: SpecContext | None = None
        self._shared: SharedSecrets | None = None
        self._compared: deque[tuple[object, object]] = deque(maxlen=_COMPARISONS)
        self._read: dict[object, int] = {}
        """How far each of the spec's streams, and its list of secrets, has been searched."""
        config.pluginmanager.register(self, "kubeproof-redaction")
        if folder := getattr(config.option, "allure_report_dir", None):
            results = _AllureResults(self, config.invocation_params.dir / folder)
            allure_commons.plugin_manager.register(results)
            config.add_cleanup(lambda: allure_commons.plugin_manager.unregister(results))

    def follow(self, context: SpecContext | None) -> None:
        """Name the spec under way. Until then the last one is held, as its warnings come after its reports."""
        if context is self._context:
            return
        self.redactor(thorough=False)
        self._context, self._read = context, {}
        if context is None:
            return
        self._shared = self._shared or SharedSecrets(context.run_folder)
        token = (context.client.connection.authorization() or "").partition(" ")[2]
        self._redactor.learn([Secret(token, True)])

    def redactor(self, *, thorough: bool = True) -> Redactor:
        """Knowing all that has been met so far. Only a thorough one searches what was watched or compared."""
        redactor, context = self._redactor, self._context
        if context:
            context.known_secrets.add(
                secret for obj in self._unread(context, thorough) for secret in secrets_in(obj, "Secret")
            )
            redactor.learn(context.known_secrets.own.copy())
            redactor.names |= context.known_secrets.names
        if self._shared:
            redactor.learn(self._shared.news())
        while thorough and self._compared:
            operands = self._compared.pop()
            with contextlib.suppress(Exception):  # They are the spec's own objects, of any class.
                redactor.learn([secret for operand in operands for secret in secrets_in(operand)])
                redactor.learn_compared(*operands)
        return redactor

    def read_secrets(self) -> None:
        """On a shared cluster the supervisor's watch of a new namespace may not have caught up."""
        context = self._context
        if context and context.reservation.facts.is_shared:
            with contextlib.suppress(KubeproofError):
                for namespace in context.all_namespaces:
                    context.client.list("v1/Secret", namespace)

    def clean(self, report: pytest.TestReport) -> None:
        """All of a report but a failure's text, which is redacted before it is cut to fit a screen."""
        if not (report.sections or report.user_properties or report.skipped):
            return
        redactor = self.redactor()
        report.sections = [(title, redactor.text(text)) for title, text in report.sections]
        report.user_properties = [(name, _cleaned(value, redactor)) for name, value in report.user_properties]
        if isinstance(report.longrepr, tuple):
            report.longrepr = (*report.longrepr[:2], redactor.text(report.longrepr[2]))
        elif report.skipped:
            report.longrepr = _cleaned(report.longrepr, redactor)
        if hasattr(report, "wasxfail"):
            report.wasxfail = redactor.text(report.wasxfail)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._context and isinstance(report, pytest.SubtestReport):  # It gets its output after it was judged.
            self.clean(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        if op == "==":
            self._compared.append((left, right))

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        redactor = self.redactor()
        warning_message.message = _cleaned(warning_message.message, redactor)
        source = warning_message.line or linecache.getline(warning_message.filename, warning_message.lineno)
        warning_message.line = redactor.text(source)

    def _unread(self, context: SpecContext, thorough: bool) -> Iterator[object]:
        start, self._read["secrets"] = self._read.get("secrets", 0), len(context.secrets)
        yield from context.secrets[start:]
        for key, stream in context.history.streams.items():
            if thorough or stream.resource.kind == "Secret":
                start, self._read[key] = self._read.get(key, 0), len(stream.changes)
                for change in stream.changes[max(start, self._read[key] - 2 * TIMELINE_CHANGES) :]:
                    context.known_secrets.names.add(name_of(obj := change.object))
                    yield obj


class _AllureResults:
    """With --alluredir, allure-pytest takes exceptions and output before any report is redacted."""

    def __init__(self, redaction: Redaction, folder: Path) -> None:
        self._redaction = redaction
        self._folder = folder

    @allure_commons.hookimpl(tryfirst=True)
    def report_result(self, result: object) -> None:
        self._clean(result, self._redaction.redactor())

    @allure_commons.hookimpl(tryfirst=True)
    def report_container(self, container: object) -> None:
        self._clean(container, self._redaction.redactor())

    def _clean(self, item: Any, redactor: Redactor) -> None:
        for field in _ALLURE_TEXTS:
            if isinstance(text := getattr(item, field, None), str):
                setattr(item, field, redactor.text(text))
        for field in _ALLURE_PARTS:
            parts = getattr(item, field, None) or []
            for part in parts if isinstance(parts, list) else [parts]:
                self._clean(part, redactor)
        for attachment in getattr(item, "attachments", ()):
            with contextlib.suppress(OSError, UnicodeDecodeError):  # A picture, for example.
                file = self._folder / attachment.source
                file.write_bytes(redactor.text(file.read_bytes().decode()).encode())


def _cleaned(value: T, redactor: Redactor) -> T | str:
    """What is shown as its text. Without a secret it keeps its type."""
    text = redactor.text(str(value))
    return value if text == str(value) else text
