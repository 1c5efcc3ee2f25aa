"""The real operands of one environment."""

import contextlib
from typing import TYPE_CHECKING

from kubeproof.api import ApiError, Client, Object, name_of
from kubeproof.check.execution.copies import Copy
from kubeproof.check.kinds import is_finished, is_ready
from kubeproof.check.trace import Baseline
from kubeproof.nodes.pod_status import container_statuses
from kubeproof.runtime.operands import Scope

if TYPE_CHECKING:
    from kubeproof.supervisor.client import Reservation

_MADE_UP = r"edited-?\d{3}"
_PODS_SHOWN, _LINES_SHOWN = 2, 6


class Operands:
    def __init__(self, reservation: "Reservation", client: Client) -> None:
        self.are_local = reservation.facts.cluster == "local"
        """They run on this machine, and only if they are asked for."""
        self._reservation = reservation
        self._client = client
        self._scopes: dict[Copy, int] = {}

    def run_for(self, copy: Copy, baseline: Baseline) -> None:
        """The pods of a cluster-scoped sample may be anywhere."""
        if baseline.has_real_pods and self.are_local:
            is_anywhere = not (baseline.is_namespaced or self._reservation.facts.is_shared)
            scope = Scope(("",) if is_anywhere else (), (copy.namespace,), made_up=_MADE_UP)
            self._scopes[copy] = self._reservation.run_operands(scope)

    def end_for(self, copy: Copy) -> None:
        """At once, as nobody waits for what they would do in their grace periods."""
        if (scope := self._scopes.pop(copy, None)) is not None:
            self._reservation.end_operands(scope)

    def memory_of_each(self) -> int:
        count = len(self._scopes)
        return self._reservation.memory_of_operands() // count if count else 0

    def last_words(self, copy: Copy) -> list[str]:
        """Of the containers that are not ready."""
        pods = [pod for pod in copy.snapshot().pods if not (is_ready(pod) or is_finished(pod))][:_PODS_SHOWN]
        return [*filter(None, map(self._last_words_of, pods))]

    def _last_words_of(self, pod: Object) -> str | None:
        for status in (each for each in container_statuses(pod) if not each["ready"]):
            with contextlib.suppress(ApiError):  # It has not run, or is gone.
                if lines := [*self._client.logs(pod, container=status["name"], tailLines=_LINES_SHOWN)]:
                    text = "\n".join(line.decode(errors="replace").rstrip() for line in lines)
                    return f"Pod {name_of(pod)}, container {status['name']}:\n{text}"
        return None
