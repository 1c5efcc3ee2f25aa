"""The one printer of scenarios: the steps that were taken, as shell commands and the files that they read."""

import json
import math
import re
import shlex

from kubeproof.api import Object, name_of, namespace_of, version_of
from kubeproof.api.documents import to_yaml
from kubeproof.check import scenario as steps
from kubeproof.check.dialect import KEY, VALUE
from kubeproof.check.generation import contents
from kubeproof.check.kinds import group_of, is_custom
from kubeproof.check.members import member_at
from kubeproof.check.patches import patched, replaced
from kubeproof.check.scenario import REFERENCE, SECOND_REFERENCE, Step
from kubeproof.check.state import NAMESPACE
from kubeproof.check.trace import Snapshot, Trace
from kubeproof.targets.inference import Controller

_WAIT = "--timeout=60s"
_ALL_PODS = "this evicts all its pods, so use a test cluster"
_NODE_NAME = "jsonpath={.spec.nodeName}"


class Commands:
    def __init__(self, trace: Trace, controller: Controller | None, *, with_references: bool = False) -> None:
        """`controller` is the operator's workload."""
        self.lines: list[str] = []
        self.timed: list[tuple[float, str]] = []
        """The commands that act, each with its time."""
        self.files: dict[str, str] = {}
        self.namespaces: dict[str, str] = {}
        """By label, as they are shown."""
        self._trace = trace
        self._controller = controller
        self._sample = trace.scenario.sample
        self._has_beside: set[str] = set()
        self._before: dict[str, Snapshot] = {}
        for record in trace.records:
            if with_references or record.step.copy not in (REFERENCE, SECOND_REFERENCE):
                self._record = record
                self._print(record.step)
            self._before = record.copies

    def shown(self, text: str) -> str:
        """With each copy's namespace as it is in the commands."""
        for label, copy in self._trace.last.copies.items():
            text = text.replace(copy.namespace, self.namespaces.get(label, "reference"))
        return text

    def _print(self, step: Step) -> None:
        match step:
            case steps.Create():
                if step.with_beside:
                    self._create_beside(step.copy)
                self._create(step.copy, "sample", [patched(self._sample.manifest, step.patch)])
            case steps.CreateBeside():
                self._create_beside(step.copy)
            case steps.Add():
                self._add(step)
            case steps.Supply():
                self._supply(step)
            case steps.DeleteBeside():
                self._has_beside.discard(step.copy)
                self._act(self._kubectl(step.copy, "delete", step.kind.lower(), step.name))
            case steps.Rewind():
                view = "whose view of the operator's own kinds" if step.to == "delete" else "that"
                self._act(f"# restart the operator against an API server {view} is just past the {step.to} above")
            case steps.Edit():
                self._act(self._on_sample(step.copy, "patch", "--type=merge", "-p", json.dumps(step.patch)))
            case steps.DryRun():
                words = ["patch", "--type=merge", "-p", json.dumps(step.patch)] if step.patch else ["delete"]
                self._act(self._on_sample(step.copy, *words, "--dry-run=server"))
            case steps.Tamper():
                how = "--type=merge" if isinstance(step.patch, dict) else "--type=json"
                self._act(self._on_child(step.copy, step.child, "patch", how, "-p", json.dumps(step.patch)))
            case steps.Delete():
                self._delete(step)
            case steps.DeleteAll():
                self._delete_all(step)
            case steps.LabelNamespace():
                labels = (f"{key}={value}" for key, value in step.labels.items())
                self._act(shlex.join(["kubectl", "label", "namespace", self._namespace(step.copy), *labels]))
            case steps.Kill() | steps.CutOff() | steps.Drain():
                self._disrupt(step)
            case steps.Write() | steps.Read():
                self._use_data(step)
            case steps.Await():
                self._await(step)
            case steps.Settle():
                self._sleep(self._waited(step.times * self._trace.baseline.quiet) + 1, "until the operator has settled")
            case steps.Observe():
                self._sleep(self._record.ended - self._record.began, "and watch what changes")
            case steps.Expect(eventually=True):
                self._sleep(self._waited(self._trace.baseline.patience), "for the operator to react")
            case steps.Remove() if self._record.copies[step.copy].sample:
                self._act(self._on_sample(step.copy, "delete"))
            case steps.Restart():
                self._scale(0, "stop the operator")
                self._scale(1, "start it again")
            case steps.Inject():
                self._act(f"# during the next command, inject: {step.fault}")
                self._print(step.during)
            case steps.AddReplica():
                self._scale(2, "start a second replica")
            case steps.KillLeader():
                self._act("# kill the process of the replica that holds the Lease")
            case steps.Install():
                self._act(f"# install the {step.release} release of the operator")

    def _act(self, line: str) -> None:
        self.lines.append(line)
        self.timed.append((self._record.began, line.removeprefix("# ")))

    def _waited(self, least: float) -> float:
        """Real pods take their own time."""
        return max(least, (self._record.ended - self._record.began) * self._trace.baseline.has_real_pods)

    def _sleep(self, seconds: float, why: str) -> None:
        if self.lines and (earlier := re.fullmatch(rf"sleep (\d+)  # {why}", self.lines[-1])):
            seconds += int(earlier[1])
            self.lines.pop()
        self.lines.append(f"sleep {math.ceil(seconds)}  # {why}")

    def _namespace(self, label: str) -> str:
        if label not in self.namespaces:
            fixed, number = self._trace.baseline.fixed_namespace, len(self.namespaces) + 1
            self.namespaces[label] = fixed or ("repro" if number == 1 else f"repro-{number}")
            if not fixed:
                self.lines.append(f"kubectl create namespace {self.namespaces[label]}")
        return self.namespaces[label]

    def _create_beside(self, label: str) -> None:
        if self._sample.beside and label not in self._has_beside:
            self._has_beside.add(label)
            self._create(label, "beside", [*self._sample.beside], verb="apply")

    def _create(self, label: str, stem: str, manifests: list[Object], verb: str = "create") -> None:
        namespace = self._namespace(label)
        text = to_yaml(*(self._portable(each, namespace) for each in manifests))
        names = (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml" for number in range(1, 100))
        name = next(each for each in names if self.files.get(each, text) == text)
        self.files[name] = text
        self._act(shlex.join(["kubectl", "-n", namespace, verb, "-f", name]))

    def _portable(self, manifest: Object, namespace: str) -> Object:
        metadata = {key: value for key, value in manifest["metadata"].items() if key != "namespace"}
        manifest = manifest | {"metadata": metadata | {"name": metadata["name"].replace(NAMESPACE, namespace)}}
        old = self._sample.namespace
        return dict(replaced(manifest, old, namespace, under="namespace") if old else manifest)

    def _add(self, step: steps.Add) -> None:
        self._create(step.copy, "sample" if step.manifest["kind"] == self._sample.kind else "other", [step.manifest])
        if step.is_dependent:
            written = self._record.copies[step.copy].written
            owner = {key: written[key] for key in ("apiVersion", "kind")} | {"name": self._name(step.copy)}
            patch = json.dumps({"metadata": {"ownerReferences": [owner | {"blockOwnerDeletion": True, "uid": "UID"}]}})
            uid = self._on_sample(step.copy, "get", "-o", "jsonpath={.metadata.uid}")
            command = self._kubectl(step.copy, "patch", _kind_of(step.manifest), name_of(step.manifest), "--type=merge")
            self._act(f"{command} -p {shlex.quote(patch).replace('UID', chr(39) + f'$({uid})' + chr(39))}")

    def _supply(self, step: steps.Supply) -> None:
        """A certificate's keys get a word, as no report holds a private key."""
        values = {key: contents.plain_value(key, step.revision) for key in step.keys}
        if step.revision > 1:
            patch = json.dumps({"stringData" if step.kind == "Secret" else "data": values})
            self._act(self._kubectl(step.copy, "patch", step.kind.lower(), step.name, "--type=merge", "-p", patch))
        elif step.keys:
            kind = ["secret", "generic"] if step.kind == "Secret" else ["configmap"]
            literals = (f"--from-literal={key}={value}" for key, value in values.items())
            self._act(self._kubectl(step.copy, "create", *kind, step.name, *literals))
        else:
            self._create(step.copy, "other", [contents.manifest_of(step)])

    def _delete(self, step: steps.Delete) -> None:
        options = [*(["--cascade=foreground"] if step.propagation == "Foreground" else []), "--wait=false"]
        if step.while_stopped:
            self._scale(0, "stop the operator")
        if step.child:
            self._act(self._on_child(step.copy, step.child, "delete"))
        else:
            self._act(self._on_sample(step.copy, "delete", *options))
        if step.while_stopped:
            self._scale(1, "start it again")

    def _delete_all(self, step: steps.DeleteAll) -> None:
        before = self._before[step.copy]
        if step.what == "namespace":
            self._act(shlex.join(["kubectl", "delete", "namespace", self._namespace(step.copy), "--wait=false"]))
            return
        groups = {"pods": before.pods, "children": before.children, "contents": [*before.added, *before.children]}
        inside = (obj for obj in groups[step.what] if namespace_of(obj) == before.namespace)
        kinds = sorted({_kind_of(obj) for obj in inside if not (step.what == "contents" and is_custom(obj))})
        if kinds:
            self._act(self._kubectl(step.copy, "delete", ",".join(kinds), "--all", "--wait=false"))

    def _disrupt(self, step: steps.Disruption) -> None:
        before = self._before[step.copy]
        pods = before.pods if step.member is None else [*filter(None, [member_at(before, step.member)])]
        names = [name_of(pod).replace(before.namespace, self._namespace(step.copy)) for pod in pods]
        if isinstance(step, steps.Kill):
            self._act(self._kubectl(step.copy, "delete", "pod", *names, "--force", "--grace-period=0"))
        elif isinstance(step, steps.CutOff):
            seconds = self._record.ended - self._record.began
            self._act(f"# drop all packets between the pod {' '.join(names)} and the others, for {seconds:.0f} s")
        else:
            self.lines.append(f"node=$({self._kubectl(step.copy, 'get', 'pod', *names, '-o', _NODE_NAME)})")
            self._act(f'kubectl drain "$node" --ignore-daemonsets --delete-emptydir-data {_WAIT}  # {_ALL_PODS}')
            self.lines.append('kubectl uncordon "$node"')

    def _use_data(self, step: steps.Write | steps.Read) -> None:
        writes = (each.step for each in self._trace.records if isinstance(each.step, steps.Write))
        data, member = next(writes).data, member_at(self._record.copies[step.copy], 0)
        if data and member:
            command, what = (data.write, "store a value") if isinstance(step, steps.Write) else (data.read, "read it")
            words = (each.replace(KEY, "colour").replace(VALUE, "red") for each in command)
            options = [f"--container={data.container}"] if data.container else []
            line = self._kubectl(step.copy, "exec", name_of(member), *options, "--", *words)
            self._act(f"{line}  # {what}, on whichever member takes that")

    def _await(self, step: steps.Await) -> None:
        copy = self._record.copies[step.copy]
        if step.until == "usual":
            named = [each for each in self._trace.state(copy).values() if not re.search(r"\*|uid>", each.title)]
            for last in sorted(named, key=lambda each: int(version_of(each.object)))[-1:]:
                self.lines.append(self._on_object(step.copy, last.object, "wait", "--for=create", _WAIT))
        if step.until == "gone" and self._record.is_met:
            self.lines.append(self._on_sample(step.copy, "wait", "--for=delete", _WAIT))
        elif step.until != "child gone":
            seconds = max(self._record.ended - self._record.began, self._trace.baseline.quiet) + 1
            self._sleep(seconds, "until the operator has settled")

    def _scale(self, replicas: int, what: str) -> None:
        if self._controller is None:
            self._act(f"# {what}")
            return
        kind, namespace, name = self._controller
        kubectl = ["kubectl", "-n", namespace]
        self._act(shlex.join([*kubectl, "scale", kind.lower(), name, f"--replicas={replicas}"]))
        self.lines.append(shlex.join([*kubectl, "rollout", "status", kind.lower(), name, _WAIT]))
        self._sleep(self._trace.baseline.patience, "until it has stopped" if not replicas else "until it is at work")

    def _name(self, label: str) -> str:
        creations = (getattr(each.step, "during", each.step) for each in self._trace.records if each.step.copy == label)
        patch = next(each.patch for each in creations if isinstance(each, steps.Create))
        return name_of(patched(self._sample.manifest, patch))

    def _on_sample(self, label: str, verb: str, *more: str) -> str:
        return self._kubectl(label, verb, _kind_of(self._sample.manifest), self._name(label), *more)

    def _on_child(self, label: str, title: str, verb: str, *more: str) -> str:
        obj = self._trace.state(self._before[label])[title, 0].object
        if not re.search(r"\*|uid>", title):
            return self._on_object(label, obj, verb, *more)
        pattern = ".*".join(map(re.escape, re.split(r"\*|<[^<>]*>", title.partition("/")[2]))).replace("\\-", "-")
        found = (
            f"$({self._kubectl(label, 'get', _kind_of(obj), '-o', 'name')} | grep -m1 {shlex.quote(f'/{pattern}$')})"
        )
        return f"{self._kubectl(label, verb)} {found} {shlex.join(more)}".rstrip()

    def _on_object(self, label: str, obj: Object, verb: str, *more: str) -> str:
        own = self._trace.last.copies[label].namespace
        name, shown = name_of(obj), self._namespace(label)
        if not self._trace.baseline.is_namespaced:
            name = name.replace(f"-{own}", "")
        namespace = (namespace_of(obj) or "").replace(own, shown)
        scope = ["-n", namespace] if namespace else []
        return shlex.join(["kubectl", *scope, verb, _kind_of(obj), name.replace(own, shown), *more])

    def _kubectl(self, label: str, *words: str) -> str:
        return shlex.join(["kubectl", "-n", self._namespace(label), *words])


def _kind_of(obj: Object) -> str:
    return str(obj["kind"].lower()) + (f".{group_of(obj)}" if "." in group_of(obj) else "")
