"""What a worker tells xdist's controller of the specs, which the controller does not collect."""

import pickle
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kubeproof.plugin.run import Run
from kubeproof.supervisor.location import folder_of
from kubeproof.supervisor.pool import Need

ORDINARY = Need("default", alone=False)


@dataclass(frozen=True)
class Plan:
    needs: list[Need | None]
    """By the item's index; None for one that needs no environment."""
    seconds: list[int]
    """A rough guess for each."""
    modules: list[str | None]
    """Items with the same one share `module_kube`, and go to one worker together."""
    target: Path | None

    def write(self, run: Run) -> None:
        (folder_of(run.id) / "plan").write_bytes(pickle.dumps(self))

    @classmethod
    def read(cls, run: Run) -> Self | None:
        file = folder_of(run.id) / "plan"
        return pickle.loads(file.read_bytes()) if file.exists() else None

    def backlog(self, indices: Iterable[int]) -> float:
        """The seconds of these items that cannot overlap the ordinary specs in one environment."""
        return sum(self.seconds[index] for index in indices if self.needs[index] not in (None, ORDINARY))

    def in_order(self, indices: Iterable[int]) -> list[Need]:
        """The ordinary need, and then the others by how many specs of their configuration can run at once.

        Few cannot keep the processors busy, so they should run beside the many, and not by themselves at the end.
        """
        needs = [need for index in indices if (need := self.needs[index])]
        at_once = Counter(need.configuration for need in needs if need != ORDINARY and not need.alone)
        return sorted(dict.fromkeys(needs), key=lambda x: (x != ORDINARY, at_once[x.configuration], not x.alone))


def trial_file(run: Run, worker: str) -> Path:
    """It holds the trial that the worker is to run, and then its result."""
    return folder_of(run.id) / f"trial-{worker}"
