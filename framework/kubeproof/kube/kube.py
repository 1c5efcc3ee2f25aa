"""The object behind the `kube` fixture."""

import random
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kubeproof.api import Event, Object, Watch
from kubeproof.errors import BadInput, ClusterError
from kubeproof.kube.context import SpecContext
from kubeproof.kube.findings import Finding, FindingsSink
from kubeproof.kube.nodes import Nodes
from kubeproof.kube.operator import Operator, injected
from kubeproof.kube.pods import Pods
from kubeproof.kube.requests import Requests
from kubeproof.kube.withholding import Withhold
from kubeproof.supervisor.location import folder_of

if TYPE_CHECKING:
    from faker import Faker

    from kubeproof.scheduling import Scheduler
    from kubeproof.scheduling.profiles import ConfigSource, PathLike


class Kube(Requests):
    """One spec's view of the cluster. All that is created through it is removed when the spec ends."""

    def __init__(self, context: SpecContext) -> None:
        super().__init__(context)
        self.nodes = Nodes(self, context)
        self.pods = Pods(self, context)
        self.withhold = Withhold(self, context)
        self.operator = Operator(context)
        self.workload_image = context.settings.workload_image
        """A busybox that the cluster's real nodes can run."""
        self.dialect = context.dialect
        """The target's dialect of the suite that this spec belongs to."""
        self.real_containers = context.reservation.facts.real_containers
        """Whether the pods that the operator creates really run."""
        self.is_shared = context.reservation.facts.is_shared
        """Whether the cluster outlives the run, so that other people may have objects in it."""
        self._names: set[str] = set()
        self._random = random.Random(context.seed)

    @property
    def kubeconfig(self) -> Path:
        """For kubectl, helm or another client, whose writes then count as the spec's."""
        from kubeproof.kube.relay import relay_to

        relay = relay_to(self._context.reservation.facts.kubeconfig, folder_of(self._context.run))
        self._context.exits.callback(setattr, relay, "history", relay.history)
        relay.history = self._history
        self._context.secrets.append({"kind": "Secret", "stringData": {"token": relay.token}})
        return relay.kubeconfig

    @cached_property
    def faker(self) -> "Faker":
        """Seeded from the run's seed and the spec's id."""
        from faker import Faker

        faker = Faker()
        faker.seed_instance(self._context.seed)
        return faker

    def name(self, prefix: str = "", *, cluster_wide: bool = False) -> str:
        """A legal name that the seed replays. One that is `cluster_wide` also ends in a part unique to this spec."""
        while True:
            words = [prefix.lower(), self._word(), self._word()]
            name = re.sub(r"[^a-z0-9]+", "-", "-".join(words)).strip("-")[-45:].lstrip("-0123456789")
            if name not in self._names:
                self._names.add(name)
                return f"{name}-{self._context.token}" if cluster_wide else name

    def _word(self) -> str:
        """One that can be said aloud. Faker would take each worker half a second to load."""
        return "".join(self._random.choice("bdfgklmnprstvz") + self._random.choice("aeiou") for _ in range(3))

    def scheduler(
        self, *plugins: object, config: "ConfigSource" = None, binary: "PathLike | None" = None, probe: bool = False
    ) -> "Scheduler":
        """Start a private kube-scheduler with these Python plugins. With `probe`, decisions name built-in filters."""
        __tracebackhide__ = True
        from kubeproof.scheduling.pytest_plugin import start_scheduler

        return start_scheduler(self._context, self.create, plugins, config, binary, probe)

    def fault(self, fault: str, *, timeout: float | str = "reaction") -> AbstractContextManager[None]:
        """A `with` block in which the operator meets one fault, such as "lost-reply at create pods"; it must fire."""
        __tracebackhide__ = True
        return injected(self._context, fault, self._begin("fault"), timeout)

    def watch(self, kind: str, on_change: Callable[[Object, bool], object]) -> None:
        """Until the spec ends, pass each state of the kind's objects in all namespaces, and whether it is their last.

        It returns once the present ones have been passed. Later ones come from another thread, and none is recorded.
        """

        def on_events(events: list[Event]) -> None:
            for event in events:
                on_change(event.object, event.deleted)

        def is_connected() -> None:
            if watch.outage:
                raise ClusterError(f"the API server was away during this spec: {watch.outage}")

        watch = Watch(self._client, kind, on_events).start()
        self._context.exits.callback(watch.stop)
        self._history.guards.append(is_connected)

    def report(self, finding: Finding) -> None:
        """The spec goes on. When it ends it has failed, unless all its findings are advice or are accepted."""
        self._findings.report(finding)

    def note(self, text: str, *, show: bool = False) -> None:
        """Say how far the spec has got. The results keep the last note, and `show` prints this one now."""
        self._findings.note(text, is_shown=show)

    def note_children(self, owners: Mapping[str, str | None]) -> None:
        """Objects for report.html to draw as a tree: each one's owner by its name, and None for a root."""
        self._findings.note_children(owners)

    @property
    def _findings(self) -> FindingsSink:
        if self._context.findings is None:
            raise BadInput("findings and notes belong to one spec, so use `kube` and not `module_kube`")
        return self._context.findings

    def seconds(self, timeout: float | str) -> float:
        """A named timeout, or a number of seconds, as scaled for this run."""
        return self._history.timeouts.seconds(timeout)

    def unscaled(self, seconds: float) -> float:
        """What to give `timeout=` or `quiet`, which scale it, for a wait of this many seconds by the clock."""
        return seconds / self.seconds(1)

    def reaction_after(self, timer: float) -> float:
        """A `timeout=` that lets an operator's timer of this many seconds run out, and the operator then react."""
        return self.unscaled(timer + self.seconds("reaction"))

    def step(self, title: str) -> AbstractContextManager[None]:
        """Name what the spec does next, for the terminal, the reports and the timeline."""
        return self._context.steps.begin(title)
