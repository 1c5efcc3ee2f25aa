"""Helm's hooks, and the Jobs of an install."""

import threading
from collections.abc import Callable

from kubeproof.api import Client, Event, Object, Watch, condition, describe, dig, name_of, namespace_of
from kubeproof.api.definitions import is_definition
from kubeproof.errors import ClusterError
from kubeproof.system.processes import poll
from kubeproof.targets.installer import Installer

_HOOK = "helm.sh/hook"


def is_hook(obj: Object) -> bool:
    return bool(_listed(obj, _HOOK))


def hooks_for(objects: list[Object], moment: str) -> list[Object]:
    """In Helm's order, which is by weight and then by name. `moment` is one such as pre-install."""

    def weight(obj: Object) -> int:
        text = next(iter(_listed(obj, f"{_HOOK}-weight")), "0")
        return int(text) if text.removeprefix("-").isdecimal() else 0

    # Helm has sorted them by kind before, which puts what a Job needs ahead of a Job of the same name.
    chosen = (obj for obj in objects if moment in _listed(obj, _HOOK))
    return sorted(
        chosen, key=lambda obj: (weight(obj), dig(obj, "metadata", "name", default=""), obj["kind"] in ("Job", "Pod"))
    )


class Hooks:
    def __init__(self, client: Client, installer: Installer, seconds: float, explain: Callable[[Object], str]) -> None:
        """`explain` says what became of the pods of a Job, or of a Pod."""
        self._client = client
        self._installer = installer
        self._seconds = seconds
        self._explain = explain

    def run(self, hooks: list[Object]) -> None:
        for hook in hooks:
            policies = _listed(hook, f"{_HOOK}-delete-policy") or ["before-hook-creation"]
            if "before-hook-creation" in policies and not is_definition(hook):
                self._delete(hook)
            self._installer.install([hook])
            if hook["kind"] in ("Job", "Pod"):
                self.await_end(hook)
        for hook in reversed(hooks):
            if "hook-succeeded" in _listed(hook, f"{_HOOK}-delete-policy") and not is_definition(hook):
                self._delete(hook)

    def await_end(self, obj: Object) -> None:
        """Of a Job or a Pod. One that is gone has been removed for having ended."""
        ended, states = threading.Event(), [obj]

        def note(events: list[Event]) -> None:
            states.extend(event.object for event in events)
            if not events or events[-1].deleted or _outcome(states[-1]):
                ended.set()

        kind, fields = self._client.resource(obj), f"metadata.name={name_of(obj)}"
        watch = Watch(self._client, kind, note, namespace=namespace_of(obj) or "default", fields=fields).start()
        try:
            has_ended = ended.wait(self._seconds)
        finally:
            watch.stop()
        if not has_ended or _outcome(states[-1]) == "Failed":
            how = "failed" if has_ended else f"did not end within {self._seconds:g} s"
            raise ClusterError(f"{describe(obj)} of the install {how}{self._explain(states[-1])}")

    def _delete(self, hook: Object) -> None:
        self._installer.remove(hook)
        if not poll(lambda: self._client.find(hook) is None, self._seconds):
            raise ClusterError(f"the hook {describe(hook)} is still there {self._seconds:g} s after its deletion")


def _outcome(obj: Object) -> str | None:
    outcomes = (each for each in ("Complete", "Failed") if dig(condition(obj, each), "status") == "True")
    return next(outcomes, {"Succeeded": "Complete", "Failed": "Failed"}.get(dig(obj, "status", "phase")))


def _listed(obj: Object, annotation: str) -> list[str]:
    text = str(dig(obj, "metadata", "annotations", annotation, default=""))
    return [each.strip() for each in text.split(",") if each.strip()]
