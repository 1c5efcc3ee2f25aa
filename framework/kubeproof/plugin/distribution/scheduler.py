"""The xdist scheduler of `kubeproof run`: each free worker gets a spec or a trial that the pool can serve now."""

import contextlib
import pickle
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from kubeproof.errors import KubeproofError
from kubeproof.plugin.distribution.campaign import Campaign
from kubeproof.plugin.distribution.plan import Plan, trial_file
from kubeproof.plugin.run import RUN
from kubeproof.supervisor import client
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.pool import Need
from kubeproof.supervisor.protocol import Choose, WorkerId
from kubeproof.system.processes import Identity


class PoolScheduling(LoadScheduling):  # type: ignore[misc]
    """Without a plan, as when all specs can share one environment, it is xdist's own."""

    def __init__(self, config: pytest.Config, log: Any, campaign: Campaign | None) -> None:
        super().__init__(config, log)
        self._run = config.stash[RUN]
        self._owner = Identity.of(self._run.owner_pid)
        self._campaign = campaign
        self._plan: Plan | None = None
        self._has_placeholder: set[Any] = set()
        self._on_trial: set[Any] = set()
        self._is_done = False

    @property
    def tests_finished(self) -> bool:
        return self._is_done if self._plan else bool(super().tests_finished)

    def schedule(self) -> None:
        first, *others = self.node2collection.values()
        if not self._plan and all(each == first for each in others) and (plan := Plan.read(self._run)):
            self._plan, self.collection, self.pending[:] = plan, first, range(len(first))
        if self._plan:
            self._hand_out(self._plan)
        else:
            super().schedule()

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if self._plan:
            self._choose(node, [])
            self._hand_out(self._plan)
        else:
            super().check_schedule(node, duration)

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if item_index < len(self.collection):
            super().mark_test_complete(node, item_index, duration)
        elif self._campaign and node in self._on_trial:
            self._on_trial.remove(node)
            file = trial_file(self._run, node.gateway.id)
            self._campaign.record(pickle.loads(file.read_bytes()))
            file.unlink()
            self.check_schedule(node)

    def remove_node(self, node: Any) -> str | None:
        if not self._plan:
            return super().remove_node(node)  # type: ignore[no-any-return]
        running = self.node2pending.pop(node)
        self.pending[:0] = running[1:]
        if self._campaign and node in self._on_trial:
            self._on_trial.remove(node)
            self._campaign.abort(f"worker {node.gateway.id} crashed during a fault trial")
        if not self._is_done:
            self.check_schedule(node)
        return self.collection[running[0]] if running else None

    def _hand_out(self, plan: Plan) -> None:
        for node in self.nodes:
            is_free = not (self.node2pending[node] or node in self._on_trial or node.shutting_down)
            if is_free and node in self.node2collection and not self._give_work(node, plan):
                break
        has_work = self.pending or (self._campaign and not self._is_busy and self._campaign.next_needs())
        self._is_done = not (self._is_busy or has_work)

    def _give_work(self, node: Any, plan: Plan) -> bool:
        if self.pending:
            index = next((index for index in self.pending if plan.needs[index] is None), None)
            if index is None:
                need = self._choose(node, plan.in_order(self.pending), plan.backlog(self.pending))
                if need is None and self._is_busy:
                    return False
                index = next(index for index in self.pending if need in (None, plan.needs[index]))
            module = plan.modules[index]
            indices = [each for each in self.pending if plan.modules[each] == module] if module else [index]
            for each in indices:
                self.pending.remove(each)
            self.node2pending[node] += indices
            self._send(node, indices)
            return True
        # Trials are planned from the whole clean pass.
        if not self._campaign or any(self.node2pending.values()) or not (wanted := self._campaign.next_needs()):
            return False
        need = self._choose(node, wanted, self._campaign.backlog)
        if need is None and self._is_busy:
            return False
        trial_file(self._run, node.gateway.id).write_bytes(pickle.dumps(self._campaign.take(need or wanted[0])))
        self._on_trial.add(node)
        self._send(node, [])
        return True

    def _send(self, node: Any, indices: list[int]) -> None:
        """A worker runs a test only once it has the next, so each is followed by a placeholder; see its module."""
        placeholder = [len(self.collection)]
        node.send_runtest_some([*([] if node in self._has_placeholder else placeholder), *indices, *placeholder])
        self._has_placeholder.add(node)

    @property
    def _is_busy(self) -> bool:
        """Unless it is, no event will come, so a worker must wait in the pool's queue, or meet its error."""
        return any(self.node2pending.values()) or bool(self._on_trial)

    @cached_property
    def _supervisor(self) -> RunFolder:
        assert self._plan
        return client.join(self._run.id, self._owner, self._run.settings_for(self._plan.target))

    def _choose(self, node: Any, needs: Sequence[Need], backlog: float = 0) -> Need | None:
        with contextlib.suppress(KubeproofError):
            worker = WorkerId(self._run.id, self._owner, node.gateway.id, self._run.settings.keep_operator)
            request = Choose(worker, list(needs), backlog)
            chosen: Need | None = client.ask(self._supervisor, request)
            return chosen
        return None
