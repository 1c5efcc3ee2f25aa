"""Taking copies away again. In a shared cluster only what is provably ours is touched, and no finalizer is lifted."""

import contextlib
import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from kubeproof.api import ApiError, Client, Object, UnknownKind, is_terminating, name_of, namespace_of, uid_of
from kubeproof.check.execution.copies import Copy
from kubeproof.check.kinds import finalizers_of, owners_of
from kubeproof.clusters import ownership
from kubeproof.supervisor import leftovers
from kubeproof.supervisor.protocol import Facts
from kubeproof.system.processes import poll
from kubeproof.targets.installer import WEBHOOK_KINDS
from kubeproof.timeouts import Timeouts

_WEBHOOK = re.compile(r'webhook "([^"]+)"')


class Remover:
    def __init__(self, client: Client, facts: Facts, run: str, timeouts: Timeouts, say: Callable[[str], None]) -> None:
        self._client = client
        self._is_shared = facts.is_shared
        self._run = run
        self._timeouts = timeouts
        self._say = say
        self._namespaces: dict[str, Object] = {}
        self._common: list[Object] = []
        self._stuck: defaultdict[str, float] = defaultdict(float)
        """By sample, how many deletions have not finished. Once one has, each is waited for."""
        self._editing_webhooks = threading.Lock()

    def note_namespace(self, namespace: Object) -> None:
        self._namespaces[name_of(namespace)] = namespace

    def note_common(self, obj: Object) -> None:
        """What kubeproof created for all copies."""
        self._common.append(obj)

    def is_common(self, obj: Object) -> bool:
        return uid_of(obj) in map(uid_of, self._common)

    def remove(self, copy: Copy, patience: float, is_hopeless: Callable[[], bool], *, waits: bool) -> None:
        """The operator gets `patience` for its finalizers. With `waits`, it returns once the children are gone too."""
        if copy.written and copy.snapshot().sample:
            self._insist(copy, copy.written, self._client.delete)
            seconds = max(patience, self._timeouts.seconds("cleanup")) if self._is_shared and patience else patience
            is_futile = self._stuck[copy.sample.file] > 1 and not self._is_shared
            self._wait(copy, lambda: copy.snapshot().sample is None or is_hopeless(), 0 if is_futile else seconds)
            if seconds and not is_hopeless():
                self._stuck[copy.sample.file] += 1 if copy.snapshot().sample else -math.inf
        if is_hopeless():
            return
        # The garbage collector sees to what has an owner.
        for obj in [*reversed(copy.made.copy().values()), *copy.objects.copy().values()]:
            now = copy.objects.get(uid_of(obj)) if copy.has_seen(obj) else obj
            if now and (_is_held(now) or not owners_of(now)):
                self._remove_one(copy, now)
        if waits:
            is_gone = lambda: not any(self._may_remove(copy, obj) for obj in copy.objects.copy().values())  # noqa: E731
            self._wait(copy, is_gone, self._timeouts.seconds("cleanup"))
        # Where the cluster ends with the run, sweeping a namespace would only cost hundreds of requests.
        if self._is_shared and copy.has_own_namespace and (namespace := self._namespaces.pop(copy.namespace, None)):
            self._client.delete(namespace)

    def finish(self) -> None:
        """In a shared cluster."""
        proof = ownership.Ownership(self._client, [self._run])
        for obj in (*reversed(self._common), *self._namespaces.values()):
            if why := leftovers.why_needed(self._client, obj, proof):
                self._say(f"{ownership.located(obj)}: {why}")
            else:
                with contextlib.suppress(UnknownKind):
                    self._client.delete(obj)

    def _may_remove(self, copy: Copy, obj: Object) -> bool:
        return not self._is_shared or copy.is_proved_ours(obj)

    def _remove_one(self, copy: Copy, obj: Object) -> None:
        if not self._may_remove(copy, obj):
            command = ownership.kubectl("delete", obj)
            self._say(f"{ownership.located(obj)}: it may be a sample's, or someone else's. To remove it: {command}")
            return
        if not is_terminating(obj):
            self._insist(copy, obj, self._client.delete)
        if _is_held(obj) and not self._is_shared:
            self._insist(copy, obj, lambda held: self._client.patch(held, {"metadata": {"finalizers": None}}))
        elif _is_held(obj):
            held = leftovers.remove_finalizers(self._client, obj, only_harmless=True)
            if held and is_terminating(obj):  # Otherwise its controller has had no time yet.
                self._say(ownership.stuck(held))

    def _insist(self, copy: Copy, obj: Object, write: Callable[[Object], object]) -> None:
        """A webhook that is down, or refuses, would keep an input from ever being removed."""
        refusal = _refusal(obj, write)
        if refusal and (self._is_shared or not _WEBHOOK.search(refusal.message)):
            self._say(f"{ownership.located(obj)} could not be removed: {refusal.message}")
        elif refusal:
            with self._editing_webhooks, self._without_webhooks(obj):
                # Nothing tells when the API server has taken in a webhook's change.
                if not poll(lambda: _refusal(obj, write) is None, self._timeouts.seconds("reaction")):
                    raise refusal

    @contextlib.contextmanager
    def _without_webhooks(self, obj: Object) -> Iterator[None]:
        """For one object. All of this cluster's are those that kubeproof or its operator installed."""
        same = f"request.name == '{name_of(obj)}'"
        same += f" && request.namespace == '{namespace_of(obj)}'" if namespace_of(obj) else ""
        skip = {"name": "kubeproof-removal", "expression": f"!({same})"}

        def change(added: list[Object]) -> None:
            def edit(configuration: Object) -> None:
                for hook in configuration.get("webhooks", []):
                    kept = [each for each in hook.get("matchConditions", []) if each["name"] != skip["name"]]
                    hook["matchConditions"] = kept + added

            for kind in WEBHOOK_KINDS:
                for configuration in self._client.list(f"admissionregistration.k8s.io/v1/{kind}"):
                    self._client.update(configuration, edit)

        change([skip])
        try:
            yield
        finally:
            change([])

    def _wait(self, copy: Copy, holds: Callable[[], object], seconds: float) -> None:
        deadline = time.time() + seconds
        while time.time() < deadline:
            copy.wake.clear()
            if holds():
                return
            copy.wake.wait(min(deadline - time.time(), 0.25))


def _is_held(obj: Object) -> bool:
    """A claim's protection goes by itself with its pod, and so does a pod's tracking with its Job."""
    return any("kubernetes.io/" not in each for each in finalizers_of(obj))


def _refusal(obj: Object, write: Callable[[Object], object]) -> ApiError | None:
    try:
        write(obj)
    except ApiError as error:
        return None if error.code == 404 else error
    return None
