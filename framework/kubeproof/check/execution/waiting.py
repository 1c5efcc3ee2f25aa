"""Waiting on a copy. That nothing has happened counts only once the operator has had its turn."""

import contextlib
import time
from collections.abc import Callable

from kubeproof.api import ApiError, version_of
from kubeproof.check import members
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.environment import Disturbed, Environment
from kubeproof.check.trace import Baseline
from kubeproof.errors import ClusterError

_LONGEST_WAIT = 6  # Times the quiet that was asked for, for a copy that never falls quiet.
_RECOVERIES = 3  # More for real pods, as a rollout takes them one by one.
_MOST_CHILDREN = 300  # That come in one wait. No sound sample has so many.
_BETWEEN_LOOKS = 0.06  # Events come in bursts, and each look costs milliseconds.
_LONGEST_SLEEP = 0.5
_BETWEEN_PROMPTS = 2


class Waiter:
    def __init__(self, environment: Environment, copy: Copy, baseline: Baseline, *, is_alone: bool) -> None:
        self._environment = environment
        self._copy = copy
        self._baseline = baseline
        self._is_alone = is_alone
        self._prompted = 0.0

    def until(self, holds: Callable[[], object], quiet: float) -> bool:
        """False once the copy has been still for this long, or has stayed restless."""
        return self._wait(holds, quiet) == "holds"

    def settle(self, quiet: float, since: float | None = None) -> bool:
        """False if it keeps changing. The time from `since` until now counts too."""
        return self._wait(lambda: False, quiet, since) == "still"

    def at_most(self, holds: Callable[[], object], seconds: float, every: float = _LONGEST_SLEEP) -> bool:
        """For this long by the clock, whatever else happens. It looks at each event, and `every` so many seconds."""
        deadline = time.time() + seconds
        while True:
            self._copy.wake.clear()
            if holds():
                return True
            if time.time() >= deadline:
                return False
            self._pause(min(deadline, time.time() + every))

    def while_it_progresses(self, holds: Callable[[], object], seconds: float) -> bool:
        """False once the copy has made no progress for this long, or has kept changing for several times that."""
        longest = time.time() + _RECOVERIES * seconds
        while not self.at_most(holds, (deadline := min(self._copy.progressed + seconds, longest)) - time.time()):
            if deadline == min(self._copy.progressed + seconds, longest):
                return False
        return True

    def or_prompting(self, holds: Callable[[], object]) -> Callable[[], object]:
        def holds_or_prompts() -> object:
            if not (result := holds()):
                self.prompt()
            return result

        return holds_or_prompts

    def prompt(self) -> None:
        """Ask for a reconcile, if the pods are ready and the operator idles, as many do for a minute between steps.

        Operators copy labels and annotations to their children, so it changes a field that means nothing by now.
        """
        copy, now = self._copy, self._copy.snapshot()
        latest = max([copy.changed, self._prompted, *(each.at for each in copy.requests[-1:] if each.is_write)])
        if time.time() > latest + _BETWEEN_PROMPTS and now.sample and members.are_members_ready(now):
            self._prompted, metadata = time.time(), {"uid": now.uid, "generateName": f"k{len(copy.prompts)}-"}
            with contextlib.suppress(ApiError):
                copy.prompts.add(version_of(self._environment.client.patch(copy.written, {"metadata": metadata})))

    def catch_up(self) -> None:
        self._environment.read_operator()
        lags = self._environment.recorder.lags(self._copy)
        if not self.at_most(lambda: not lags(), self._environment.seconds("catch_up")):
            raise ClusterError("kubeproof's watches have not caught up with the server")

    def _wait(self, holds: Callable[[], object], quiet: float, since: float | None = None) -> str:
        copy, environment, began, count = self._copy, self._environment, since or time.time(), len(self._copy.objects)
        longest = began + max(_LONGEST_WAIT * quiet, environment.seconds("reaction"), 3 * self._baseline.seconds)
        longest += _RECOVERIES * self._baseline.recovery
        has_news, is_busy, busy_until = True, False, 0.0
        while True:
            copy.wake.clear()
            if has_news and holds():
                return "holds"
            # A status may flap for ever, so its changes count only for a while after the last real one.
            structural = max(began, copy.touched, copy.restructured)
            active = max(structural, min(copy.changed, structural + 2 * self._baseline.quiet))
            active, now = max(active, min(environment.held_until, longest - 2 * quiet)), time.time()
            if self._baseline.has_real_pods:
                was_busy, is_busy = is_busy, members.is_busy(copy.snapshot(), self._baseline) if has_news else is_busy
                busy_until = (
                    min(now, copy.progressed + self._baseline.recovery / 2) if was_busy or is_busy else busy_until
                )
                active = max(active, busy_until)
                if is_busy and copy.may_be_hurried:
                    self.prompt()
            if len(copy.objects) > count + _MOST_CHILDREN or (now > longest and now < active + quiet):
                return "holds" if holds() else "restless"
            if now >= active + quiet:
                if self._is_alone or environment.has_had_its_turn(active, self._baseline.quiet):
                    return "holds" if holds() else "still"
                if now >= active + quiet + self._baseline.quiet:
                    environment.prove_service(active)
                    self.at_most(holds, self._baseline.quiet / 2)
                    if max(copy.touched, copy.restructured) <= structural:
                        return "holds" if holds() else "still"
            has_news = self._pause(max(active + quiet, now + 0.1))

    def _pause(self, until: float) -> bool:
        """Whether anything has happened to the copy."""
        has_news = self._copy.wake.wait(min(until - time.time(), _LONGEST_SLEEP))
        self._environment.shared.stopping.wait(_BETWEEN_LOOKS if has_news else 0)
        self._environment.raise_if_broken()
        if self._environment.is_disturbed:
            raise Disturbed
        return has_news or self._copy.wake.is_set()
