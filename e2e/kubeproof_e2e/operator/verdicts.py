"""What one trial can come to."""

from dataclasses import dataclass
from enum import StrEnum

from kubeproof_e2e.operator.copies import Copy

OPERAND_IS_SIMULATED = "the operator could not reach its operand, whose pods are simulated here; use --cluster kind"


class NotJudged(Exception):
    """The trial could not put the rule to the test. The message says why."""


class NeedsToBeAlone(Exception):
    """Something went wrong that may be another trial's doing."""


class Delay(StrEnum):
    """When what was waited for came about, if not at once."""

    RESYNC = "only at the operator's own resync"
    RESTART = "until the operator is restarted"
    NEVER = "even after a restart"


@dataclass(frozen=True)
class Violation:
    title: str
    """Violations with one title are one finding."""
    instance: str
    wanted: str
    seen: str
    check: str | None = None
    """Python that fails while the bug is there, to follow the trial's steps in a regression test."""
    is_advice: bool = False
    copy: Copy | None = None
    delay: Delay | None = None
    may_be_for_operand: bool = False
    """The operator was failing to reach its operand, which may be what held it up."""
