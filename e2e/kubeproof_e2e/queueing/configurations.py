"""The operator configurations that the specs name. docs/reference/conformance.md says what each must set."""

from dataclasses import dataclass

import pytest

OFF = pytest.mark.operator_configuration("pods-ready-off")
REPORTING = pytest.mark.operator_configuration("pods-ready")
PLAIN = pytest.mark.operator_configuration("pods-ready-off", "pods-ready")
"""For specs that hold as long as an unready Job neither blocks others nor times out."""
BLOCKING = pytest.mark.operator_configuration("pods-ready-block")
BLOCKING_WITH_TIMEOUT = pytest.mark.operator_configuration("pods-ready-block-timeout")
TIMING_OUT = pytest.mark.operator_configuration("pods-ready-timeout")
LIMITED = pytest.mark.operator_configuration("pods-ready-limit")


@dataclass(frozen=True)
class Timers:
    """The operator's timers in this run, scaled as ${seconds.N} is in a target file.

    `timeout` leaves a Job time to become ready. The configurations in which none has to are briefer.
    """

    timeout: int
    recovery: int
    backoff: int
    longest_backoff: int
