"""How often each kind was created and deleted under a fault, against the clean runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from kubeproof.faults.fault import SILENCE_SECONDS
from kubeproof.faults.traffic import Write
from kubeproof_reports.results import Detail


@dataclass(frozen=True)
class Baseline:
    runs: tuple[dict[str, int], ...]
    waits: tuple[float, ...] = ()
    """From `waits_between`, for all the runs."""

    @property
    def agreed(self) -> dict[str, int]:
        """The counts that are the same in every clean run. The rest are masked."""
        return {key: count for key, count in self.runs[0].items() if not self._is_masked(key)}

    def differences(self, counts: dict[str, int]) -> list[Detail]:
        agreed = self.agreed
        excess = {key: counts.get(key, 0) - agreed.get(key, 0) for key in agreed | counts if not self._is_masked(key)}
        return [
            _difference(key, agreed.get(key, 0), counts.get(key, 0))
            for key, more in sorted(excess.items())
            if more and not _is_skipped_state(key.partition(" ")[0], excess)
        ]

    def is_exceeded_by(self, counts: dict[str, int]) -> bool:
        return any(count > self.agreed.get(key, 0) for key, count in counts.items() if not self._is_masked(key))

    def may_time_out_in(self, seconds: float) -> bool:
        """Kubernetes keeps times in whole seconds, so in another run the same timer can be due a second sooner."""
        return any(seconds >= max(SILENCE_SECONDS, wait - 1) for wait in self.waits)

    def _is_masked(self, key: str) -> bool:
        return len({run.get(key, 0) for run in self.runs}) > 1


def waits_between(writes: Iterable[Write]) -> tuple[float, ...]:
    """The length of each silence that ended with a write, as a timer's does."""
    gaps = (later.at - earlier.at for earlier, later in pairwise(writes))
    return tuple(gap for gap in gaps if gap >= SILENCE_SECONDS)


def _difference(key: str, wanted: int, seen: int) -> Detail:
    text = f"{key}: {wanted} without the fault, {seen} with it"
    return Detail(text=text, object=key, wanted=wanted, seen=seen, as_wanted=False)


def _is_skipped_state(resource: str, excess: dict[str, int]) -> bool:
    """An operator that never saw a short-lived state rightly neither creates nor deletes the objects for it."""
    return excess.get(f"{resource} created", 0) == excess.get(f"{resource} deleted", 0) < 0
