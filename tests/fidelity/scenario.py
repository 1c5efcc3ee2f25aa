"""What a scenario is written with. Only this module knows whether the cluster is kind."""

import contextlib
import subprocess

from kubeproof import condition, dig, name_of, uid_of
from kubeproof.expect.history import mark_of
from tests.fidelity import trace

READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
MISSING_IMAGE = "localhost:1/missing:1"


class Scenario:
    def __init__(self, kube):
        self.kube = kube
        self.is_real = kube._context.reservation.facts.real_containers
        self._patience = 180 if self.is_real else "reaction"  # A real kubelet retries only after a growing pause.
        self.sequences = None
        self._followed = []
        self._notes = {}
        kube.select("v1/Pod")

    def container(self, name="main", *, exits=None, after=1, on_term=143, **fields):
        """It runs until it is stopped, or briefly. A real kubelet looks once a second, and must see it running."""
        server = f'trap "exit {on_term}" TERM; sleep 3600 & wait'
        script = server if exits is None else f"sleep {after * (3 if self.is_real else 0.05)}; exit {exits}"
        image = {"image": self.kube.workload_image, "imagePullPolicy": "IfNotPresent"}
        return {"name": name, **image, "command": ["sh", "-c", script], **fields}

    def pod(self, *containers, name="app", labels=None, **spec):
        spec = {"containers": list(containers) or [self.container()], **spec}
        metadata = {"name": name, "labels": labels or {}}
        return self.follow(self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))

    def follow(self, obj, name=None):
        self._followed.append((name or name_of(obj), obj))
        return obj

    def note(self, aspect, value):
        self._notes[aspect] = str(value).replace(self.kube.namespace, "NAMESPACE")

    def until(self, subject, wanted):
        checks = self.kube.eventually(subject, timeout=self._patience)
        return checks.satisfies(wanted) if callable(wanted) else checks.has(wanted)

    def until_gone(self, obj):
        self.kube.eventually(obj, timeout=self._patience).gone()

    def until_waiting(self, pod, reason, field="containerStatuses"):
        """Returns the message."""
        found = self.until(pod, {"status": {field: [{"state": {"waiting": {"reason": reason}}}]}})
        waits = [dig(each, "state", "waiting", default={}) for each in found["status"][field]]
        return next(each.get("message") for each in waits if each.get("reason") == reason)

    def end_at_backoff(self, pod, field="containerStatuses"):
        found = self.until(pod, {"status": {field: [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}})
        self.note("message", found["status"][field][0]["state"]["waiting"]["message"].partition(" pod=")[0])
        self.end(at=found)

    def until_event(self, obj, reason, naming=""):
        """Returns the message."""
        events = self.kube.select("v1/Event").where({"involvedObject": {"uid": uid_of(obj)}, "reason": reason})
        named = events.where(lambda event: naming in event["message"])
        return self.kube.eventually(named, timeout=self._patience).at_least(1)[0]["message"]

    def node_of(self, pod):
        return self.kube.get("v1/Node", self.until(pod, READY)["spec"]["nodeName"])

    def other_image(self, pod):
        """The workload image under a second name on the pod's node, which to a kubelet is another image."""
        other, node = "example.com/other:1", pod["spec"]["nodeName"]
        if self.is_real:
            image = pod["status"]["containerStatuses"][0]["image"]
            tag = ["ctr", "--namespace=k8s.io", "images", "tag", "--force", image, other]
            subprocess.run(["docker", "exec", node, *tag], check=True)
        return other

    def missing_image(self):
        return contextlib.nullcontext() if self.is_real else self.kube.withhold.image(MISSING_IMAGE)

    @contextlib.contextmanager
    def unreachable(self, node):
        def firewall(action):
            rule = ["OUTPUT", "-p", "tcp", "--dport", "6443", "-j", "REJECT", "--reject-with", "tcp-reset"]
            for program in ("iptables", "ip6tables"):
                subprocess.run(["docker", "exec", name_of(node), program, action, *rule], check=True)

        firewall("--insert") if self.is_real else self.kube.nodes.disconnect(node)
        try:
            yield
        finally:
            firewall("--delete") if self.is_real else self.kube.nodes.reconnect(node)
        self.until(
            node, lambda fresh: condition(fresh, "Ready")["status"] == "True" and not fresh["spec"].get("taints")
        )

    def end(self, replacing=None, at=None):
        """Nothing after this is compared. `replacing` is a text that depends on the machine.

        `at` is a state of an object that has not come to rest, whose later states are left out.
        """
        if self.is_real:
            self.kube.quiet(2)  # Its events, and its last word on a status, come a moment late.
        found, history = dict(self._notes), self.kube._history
        events = self.kube.list("v1/Event") if self._followed else []
        for name, obj in self._followed:
            stream = history.stream(history.client.resource(obj), self.kube.namespace)
            history.see_present(stream)
            changes = stream.changes[: stream.position_of(mark_of(at)) if at else None]
            found |= trace.sequences_of(name, [change for change in changes if change.uid == uid_of(obj)])
            if obj["kind"] == "Pod":
                found |= trace.event_reasons(obj, events)
        self.sequences = {key: value.replace(replacing, "X") if replacing else value for key, value in found.items()}
