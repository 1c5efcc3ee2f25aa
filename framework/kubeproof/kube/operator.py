"""The operator under test, as a spec may handle it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pytest

from kubeproof.errors import BadInput
from kubeproof.kube.context import SpecContext
from kubeproof.system.processes import read_from


class Operator:
    def __init__(self, context: SpecContext) -> None:
        self._context = context
        self._facts = context.reservation.facts.operator
        self._log_start = self._facts.log.stat().st_size if self._facts else 0

    def log(self) -> str:
        """What the operator has printed since this spec began."""
        return read_from(self._facts.log, self._log_start) if self._facts else ""

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """The operator is down during the block, and ready again after it. Skips the spec if it cannot be stopped."""
        if self._facts is None:
            raise BadInput("there is no operator to stop; name a target")
        if not self._context.exclusive:
            raise BadInput("other specs share the operator; mark this one with @pytest.mark.serial to stop it")
        if self._facts.fixed_configuration is not None:
            pytest.skip(f"the operator is run as {self._facts.run_as}, so kubeproof cannot stop it")
        lock = self._facts.write_lock
        with lock.writing() if lock else nullcontext():  # Not in the midst of a restart.
            self._context.reservation.set_operator(running=False)
        try:
            yield
        finally:
            self._context.reservation.set_operator(running=True)
