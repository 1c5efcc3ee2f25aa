"""Holding back what a pod, a claim or a Service waits for."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import pytest

from kubeproof.errors import BadInput
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.kube.context import SpecContext
from kubeproof.kube.expectations import Expectations
from kubeproof.nodes.withheld import Thing, Withholding

__tracebackhide__ = True  # A failure shows the spec's line.

_ASKED_BY = {"image": "a container on a simulated node", "volume": "a claim", "address": "a Service"}


class Withhold:
    """Each is a `with` block. It applies in the spec's namespaces, and something must ask for what it withholds."""

    def __init__(self, kube: Expectations, context: SpecContext) -> None:
        self._kube = kube
        self._context = context
        self._open: set[Withholding] = set()

    def image(self, image: str) -> AbstractContextManager[None]:
        """It cannot be pulled. Write it as the pod's spec does."""
        return self._block("image", image, self._kube._begin("withhold.image"))

    def volume(self, claim: str | None = None) -> AbstractContextManager[None]:
        """The claim of this name, or every claim, gets no volume and no expansion."""
        return self._block("volume", claim, self._kube._begin("withhold.volume"))

    def address(self, service: str | None = None) -> AbstractContextManager[None]:
        """The Service of this name, or every Service, gets no address from the load balancer."""
        return self._block("address", service, self._kube._begin("withhold.address"))

    @contextmanager
    def _block(self, thing: Thing, name: str | None, on_enter: Callable[[], object]) -> Iterator[None]:
        on_enter()
        context, cluster = self._context, self._context.reservation.facts.cluster
        if not isinstance(name, str | None):
            raise BadInput(f"withhold.{thing} takes a name, not a {type(name).__name__}")
        if thing != "image" and cluster != "local":
            pytest.skip(f"only the local cluster can withhold a volume or an address, and this one is {cluster}")
        tokens = tuple(each.token for each in context.with_module)
        withholding = Withholding(thing, name, tokens, tuple(context.all_namespaces))
        if withholding in self._open:
            raise BadInput(f"this {thing} is already being withheld")
        self._open.add(withholding)
        context.reservation.withhold(withholding)
        seconds = 0.0
        try:
            yield
            seconds = context.history.timeouts.seconds("reaction")
        finally:
            self._open.remove(withholding)
            was_asked_for = context.reservation.stop_withholding(withholding, seconds)
        if not was_asked_for:
            headline = f"Expected {_ASKED_BY[thing]} to wait for the withheld {thing}{f' {name}' if name else ''}:"
            ending = f"Waited {seconds:g} s. Withholding what nothing needs proves nothing."
            raise ExpectationFailed(headline, ["none had asked for it"], ending)
