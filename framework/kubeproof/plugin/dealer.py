"""xdist's scheduler, except that the last specs of each group go to different workers.

A worker takes its next test before it runs its present one. Given two of a group's last specs, it would run them one
after the other while the rest wait for the group to end.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any

from xdist.scheduler import LoadScheduling

from kubeproof.plugin.run import RUN
from kubeproof.plugin.turns import TURNS
from kubeproof.supervisor.folder import RunFolder


class Dealer(LoadScheduling):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._served: defaultdict[int, set[object]] = defaultdict(set)

    @cached_property
    def _last(self) -> dict[int, int]:
        """The group of each item that is among its group's last, by the item's index."""
        turns: list[int] = RunFolder(self.config.stash[RUN].id).read(TURNS) or []
        later = [*turns[self.numnodes :], *[None] * self.numnodes]
        return {index: turn for index, turn in enumerate(turns) if later[index] != turn}

    def schedule(self) -> None:
        super().schedule()
        for node in self.nodes if self._last else ():
            if len(self.node2pending[node]) < 2:  # It would wait for a second test before it ran its first.
                self.check_schedule(node)

    def _send_tests(self, node: Any, num: int) -> None:
        # One at a time, so that every worker has a first test before any has a second.
        for _ in range(1 if self._last and not self.node2pending[node] else num):
            if node.shutting_down or not self.pending:
                return
            index = next((index for index in self.pending if not self._is_for_others(index, node)), None)
            if index is None:
                node.shutdown()
                return
            if index in self._last:
                self._served[self._last[index]].add(node)
            self.pending.insert(0, self.pending.pop(self.pending.index(index)))
            super()._send_tests(node, 1)

    def _is_for_others(self, index: int, node: object) -> bool:
        turn = self._last.get(index)
        if turn is None or node not in self._served[turn]:
            return False
        takers = [other for other in self.nodes if other not in self._served[turn] and not other.shutting_down]
        return len(takers) >= sum(self._last.get(each) == turn for each in self.pending)
