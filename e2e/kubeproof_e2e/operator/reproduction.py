"""A trial's steps as kubectl commands and as a pytest file, neither of which needs the rules."""

import contextlib
import json
import shlex
import textwrap
import time
from collections.abc import Iterator
from pprint import pformat
from typing import Any

from kubeproof import Object, OperatorRequest, name_of, to_yaml, uid_of
from kubeproof_e2e.operator.copies import Copy
from kubeproof_e2e.operator.kinds import namespace_of
from kubeproof_e2e.operator.samples import Sample, replaced
from kubeproof_e2e.operator.state import NAMESPACE, Child, Difference, Item, Path
from kubeproof_e2e.operator.verdicts import Violation

_NAMESPACES = ("repro", "repro-2")
_TEST = """\
# Run it with: kubeproof run {file} --target TARGET
import pytest

{constants}


@pytest.mark.serial
def test_{name}(kube):
    {title!r}
{body}
"""
_REPLAY = """\
# No few lines show this, so the test runs its rule on this one case.
import json
import subprocess
import sys


def test_{name}(pytestconfig, tmp_path):
    {title!r}
    target = pytestconfig.getoption("--kube-target")
    assert target, "name the target file, with --target or --kube-target"
    command = [sys.executable, "-m", "kubeproof", "check", f"--target={{target}}", f"--out={{tmp_path}}"]
    subprocess.run([*command, "--focus={rule}", {only!r}], check=False)
    [result] = json.loads((tmp_path / "results.json").read_text())["specs"]
    assert result["outcome"] == "passed", result["message"] or result["reason"]
"""


class Reproduction:
    def __init__(self, sample: Sample) -> None:
        self.commands: list[str] = []
        self.requests: list[OperatorRequest] = []
        self.log: list[str] = []
        self.timed: list[tuple[float, str]] = []
        """The commands that act, each with its time."""
        self.copies: list[Copy] = []
        self.frozen_at = 0.0
        self._sample = sample
        self._python: list[str] = []
        self._manifests: dict[str, list[Object]] = {}
        self.namespaces: dict[str, str] = {}
        self._applied: set[str] = set()
        self._indent = ""

    def freeze(self, requests: list[OperatorRequest], log: list[str]) -> None:
        """What follows only explains the violation, and is no step towards it."""
        if not self.frozen_at:
            self.requests, self.log, self.frozen_at = requests, log, time.time()

    def add(self, command: str | None, python: str | None, at: float | None = None) -> None:
        if not self.frozen_at:
            if command and not command.startswith(("# wait", "kubectl create namespace")):
                self.timed.append((at or time.time(), command.removeprefix("# ")))
            self.commands += [command] if command else []
            self._python += [textwrap.indent(python, self._indent)] if python else []

    @contextlib.contextmanager
    def within(self, block: str) -> Iterator[None]:
        self.add(None, block)
        self._indent = "    "
        try:
            yield
        finally:
            self._indent = ""

    def create(self, copy: Copy) -> None:
        """The sample, after whatever else has been made for it."""
        self.create_beside(copy, but=copy.object)
        number = sum(name.startswith("sample") for name in self._manifests)
        self._apply(copy, f"sample-{number + 1}" if number else "sample", [copy.manifest])
        self._applied.add(uid_of(copy.object))

    def begin_with(self, copies: list[Copy]) -> None:
        """Also when it is frozen."""
        frozen_at, self.frozen_at = self.frozen_at, 0
        for copy in (each for each in copies if each.object):
            self.create(copy)
        self.frozen_at = frozen_at

    def create_beside(self, copy: Copy, but: Object | None = None) -> None:
        new = [obj for obj in copy.made if obj != but and uid_of(obj) not in self._applied]
        self._applied |= {*map(uid_of, new)}
        self.namespace_of(copy)
        if manifests := [copy.manifests[uid_of(obj)] for obj in new]:
            self._apply(copy, f"beside-{len(self._manifests) + 1}" if self._manifests else "beside", manifests)

    def settle(self, copy: Copy) -> None:
        last = (child.object for child in copy.state().values() if namespace_of(child.object))
        kinds = {kind_of(obj) for obj in sorted(last, key=lambda obj: int(obj["metadata"]["resourceVersion"]))[-1:]}
        waits = [f"kube.eventually(kube.select({kind!r})).at_least(1)" for kind in sorted(kinds)]
        self.add("# wait until the operator has settled", "\n".join([*waits, "kube.quiet(3)"]))

    def patch(self, copy: Copy, obj: Object, patch: Object | list[Object]) -> None:
        how = ["--type=merge" if isinstance(patch, dict) else "--type=json", "-p", json.dumps(patch)]
        self.add(
            self.kubectl(copy, "patch", obj, *how), f"kube.patch({self.finding(copy, obj)}, {patch!r})", copy.touched
        )

    def delete(self, copy: Copy, obj: Object, propagation: str) -> None:
        cascade = [f"--cascade={propagation.lower()}"] if propagation != "Background" else []
        python = f"deleted = {self.finding(copy, obj)}\nkube.delete(deleted, propagation={propagation!r})"
        self.add(self.kubectl(copy, "delete", obj, *cascade, "--wait=false"), python, copy.touched)

    def restart(self) -> None:
        self.add("# restart the operator", "with kube.operator.stopped():\n    pass\nkube.quiet(5)")

    def kubectl(self, copy: Copy, verb: str, obj: Object, *more: str) -> str:
        group = obj["apiVersion"].rpartition("/")[0]
        namespace = self.namespace_of(copy) if namespace_of(obj) == copy.namespace else namespace_of(obj)
        kind = obj["kind"].lower() + (f".{group}" if "." in group else "")
        name = name_of(obj).replace(copy.namespace, self.namespace_of(copy))
        if uid_of(obj) == uid_of(copy.object):
            name = name_of(copy.manifest)
        return shlex.join(["kubectl", *(["-n", namespace] if namespace else []), verb, kind, name, *more])

    def finding(self, copy: Copy, obj: Object) -> str:
        """Python for that object, in the regression test."""
        if uid_of(obj) == uid_of(copy.object):
            return "sample"
        return f"kube.list({selection_of(Child(copy.title_of(obj), obj, {}))})[0]"

    def files(self, rule: str, violation: Violation, case: str) -> dict[str, str]:
        files = {f"{name}.yaml": to_yaml(*manifests) for name, manifests in self._manifests.items()}
        name = rule.lower().replace("-", "_")
        title, file = f"{rule}: {violation.title}.", f"test_{name}.py"
        if violation.check is None or len(self.namespaces) > 1 or self._sample_is_misplaced:
            only = f"--dialect=operator.only={json.dumps(case)}"
            return files | {file: _REPLAY.format(name=name, title=title, rule=rule, only=only)}
        constants = (f"{_constant(key)} = {pformat(each, sort_dicts=False)}" for key, each in self._manifests.items())
        lines = "\n".join([*self._python, violation.check]).splitlines()
        body = "\n".join(f"    {line}" for line in lines)
        return files | {
            file: _TEST.format(file=file, constants="\n".join(constants), name=name, title=title, body=body)
        }

    @property
    def _sample_is_misplaced(self) -> bool:
        """In a test's own namespace the operator would not take it, or the objects beside it would not be found."""
        is_fixed = any(real == shown for real, shown in self.namespaces.items())
        return is_fixed or any("repro" in json.dumps(each) for each in self._manifests.values())

    def namespace_of(self, copy: Copy) -> str:
        if copy.namespace not in self.namespaces:
            shown = copy.baseline.fixed_namespace or _NAMESPACES[min(len(self.namespaces), 1)]
            self.namespaces[copy.namespace] = shown
            if shown in _NAMESPACES:
                self.add(f"kubectl create namespace {shown}", None)
        return self.namespaces[copy.namespace]

    def _apply(self, copy: Copy, name: str, manifests: list[Object]) -> None:
        namespace = self.namespace_of(copy)
        if self.frozen_at:
            return
        self.copies += [copy] * (copy not in self.copies)
        self._manifests[name] = [_portable(each, self._sample.namespace, namespace) for each in manifests]
        python = f"[kube.create(each) for each in {_constant(name)}]"
        target = f"[{name.replace('-', '_')}] = " if name.startswith("sample") else ""
        self.add(
            shlex.join(["kubectl", "-n", namespace, "create", "-f", f"{name}.yaml"]), target + python, copy.touched
        )


def kind_of(obj: Object) -> str:
    return f"{obj['apiVersion']}/{obj['kind']}"


def selection_of(child: Child) -> str:
    name = child.title.partition("/")[2]
    named = "" if "*" in name or "<uid>" in name else f", name={_literal(name)}"
    return f"kube.select({kind_of(child.object)!r}{named})"


def check_of(differences: list[Difference]) -> str | None:
    """Waits for the first of them that can be put plainly to be gone."""
    for each in differences:
        selection, value = selection_of(each.child), each.seen if each.wanted is None else each.wanted
        if each.path is None and "*" not in each.child.title:
            return f"kube.eventually({selection}).count({int(bool(each.wanted))})"
        text = f"{each.path} {value}".replace(NAMESPACE, "")
        if each.path and "<" not in text and "*" not in each.child.title:
            subset = _literal(_subset(each.path, value))
            return f"kube.eventually({selection}).count({int(each.wanted is not None)}, {subset})"
    return None


def _subset(path: Path, value: Any) -> Any:
    for step in reversed(path):
        value = [({step.key: step.value} if step.key else {}) | value] if isinstance(step, Item) else {step: value}
    return value


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    is_placed = isinstance(value, str) and NAMESPACE in value
    return f"{value!r}.replace({NAMESPACE!r}, kube.namespace)" if is_placed else repr(value)


def _constant(name: str) -> str:
    return name.upper().replace("-", "_")


def _portable(manifest: Object, original: str | None, namespace: str) -> Object:
    """For any namespace. `kube.report` puts stand-ins in the place of its secrets."""
    manifest = manifest | {
        "metadata": {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
    }
    return dict(replaced(manifest, original, namespace, under="namespace") if original else manifest)
