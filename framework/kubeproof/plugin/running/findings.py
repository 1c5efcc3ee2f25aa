"""Storing a spec's findings as they come, and its outcome by them."""

import json
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from kubeproof.debug.dump import safe_name
from kubeproof.debug.redaction import runnable_command, runnable_file
from kubeproof.kube.findings import Finding
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import RUN
from kubeproof.system.console import say
from kubeproof.system.redaction.redactor import Redactor
from kubeproof_reports import findings, output, results, rules
from kubeproof_reports.words import cut, printable

_LONGEST_TEXT = 2000
_MOMENTS = 300


class SpecFindings:
    def __init__(self, item: pytest.Item, redactor: Callable[[], Redactor], replay: Callable[[list[str]], str]) -> None:
        self._item = item
        self._spec = item.stash[SPEC]
        self._out = item.config.stash[RUN].out
        self._redactor = redactor
        self._replay = replay
        self._found: dict[str, results.Finding] = {}
        self._note: str | None = None
        self.more: dict[str, Any] = {}
        """Further data for the spec's report."""
        self._owners: dict[str, str | None] = {}

    def report(self, finding: Finding, *, is_shown: bool = True) -> None:
        """Its folder is written at once, so that an interrupted run keeps it."""
        redactor, is_new = self._redactor(), finding.id not in self._found
        redactor.keep_readable([*finding.dialect.values()])
        # First, as they may hold secrets that the rest only quotes.
        files = {safe_name(name): runnable_file(name, text, redactor) for name, text in finding.files.items()}
        steps = [runnable_command(step, redactor) for step in finding.steps]
        texts = {
            name: getattr(finding, name)
            for name in ("id", "title", "wanted", "seen", "why", "accepted", "doubt", "operator")
        }
        lists = {name: [*getattr(finding, name)] for name in ("instances", "requests", "log")} | {"steps": steps}
        dialect = [f"--dialect={self._spec.suite}.{key}={json.dumps(value)}" for key, value in finding.dialect.items()]
        fields = redactor.strings(texts | lists | {"replay": self._replay(dialect)})
        for name in ("requests", "log"):
            fields[name] = [cut(line, _LONGEST_TEXT) for line in fields[name]]
        fields["timeline"] = [
            {"at": at, "kind": kind, "object": name and redactor.text(name), "text": cut(redactor.text(text), 500)}
            for at, kind, name, text in finding.timeline[-_MOMENTS:]
        ]
        name = f"{len(self._found) + 1}-{safe_name(fields['id'])[-60:]}"
        unused = output.unused_name(self._out, Path(output.FAILURES, safe_name(self._spec.id), name))
        folder = unused if is_new else Path(self._found[finding.id].folder)
        stored = self._found[finding.id] = results.Finding(
            **fields, is_advice=finding.is_advice, keeps_from_passing=finding.keeps_from_passing, folder=str(folder)
        )
        rule = self._spec.id if self._spec.suite == rules.SUITE else None
        files[findings.REPORT] = findings.markdown_of(stored, self._spec.requirement, rule)
        files[findings.DATA] = stored.model_dump_json(indent=2)
        for name, text in files.items():
            output.write(self._out, folder / name, text)
        if is_shown and is_new and stored.kind == "finding":
            self._say(f"found {findings.headline_of(stored)}")

    def clear(self) -> None:
        output.remove(self._out, *(each.folder for each in self._found.values()))
        self._found.clear()

    def note(self, text: str, *, is_shown: bool) -> None:
        self._note = self._redactor().text(text)
        if is_shown:
            self._say(f"{self._spec.id}: {self._note}")

    def note_children(self, owners: Mapping[str, str | None]) -> None:
        redactor = self._redactor()
        self._owners |= {redactor.text(name): owner and redactor.text(owner) for name, owner in owners.items()}

    def conclude(self, report: pytest.TestReport, data: dict[str, Any]) -> None:
        """After the spec's body. A failure of its own stands, and otherwise the findings decide."""
        found = list(self._found.values())
        data |= self.more | {"note": self._note, "findings": [each.model_dump() for each in found]}
        data["children"] = [{"name": name, "owner": owner} for name, owner in self._owners.items()]
        data["attachments"] = [*data.get("attachments", []), *findings.attachments_of(found, self._out)]
        kinds = {each.kind for each in found}
        if report.failed or not found:
            return
        if "finding" in kinds:
            shown = [each for each in found if each.kind == "finding"]
            screens = (
                findings.screen_of(each, min(str(self._out / each.folder), relpath(self._out / each.folder), key=len))
                for each in shown
            )
            report.outcome = "failed"
            report.longrepr = "\n\n".join([f"{self._spec.id}: {self._spec.requirement}", *screens])
            data |= {"outcome": "failed", "reason": None, "summary": shown[0].title, "replay": shown[0].replay}
        elif "advice" in kinds:
            report.outcome, report.longrepr = "passed", None
            titles = dict.fromkeys(each.title for each in found if each.kind == "advice")
            data |= {"outcome": "advice", "reason": "; ".join(titles)}
        elif "unconfirmed" in kinds:
            reason = "; ".join(f"not confirmed: {each.title}" for each in found if each.kind == "unconfirmed")
            report.outcome, report.longrepr = "skipped", (str(self._item.path), 0, reason)
            data |= {"outcome": "skipped", "reason": reason}
        else:
            report.outcome, report.longrepr = "skipped", None
            report.wasxfail = "; ".join(dict.fromkeys(str(each.accepted) for each in found))
            data |= {"outcome": "known_failure", "reason": report.wasxfail}

    def _say(self, text: str) -> None:
        capture = self._item.config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            say(printable(text))
