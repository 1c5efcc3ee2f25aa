"""What a sample comes to when nothing disturbs it."""

from dataclasses import dataclass, field

from kubeproof import Object
from kubeproof_e2e.operator.kinds import Kind
from kubeproof_e2e.operator.state import Masks, State


@dataclass
class Baseline:
    masks: Masks
    quiet: float
    """After this long without a change, a copy has settled."""
    fixed_namespace: str | None = None
    """Set if the operator acts only there."""
    keeps_name: bool = False
    """A cluster-scoped sample that the operator takes only under its own name."""
    has_anonymous_children: bool = True
    """Outside its namespace, and with no sign of which copy they are for. It is assumed until it is known."""
    settles: bool = True
    seconds: float = 0
    """Until it had settled."""
    state: State = field(default_factory=dict)
    status: Object | None = None
    ready_pods: int = 0
    usual_errors: set[str] = field(default_factory=set)
    dials_operand: bool = False
    kinds: list[Kind] = field(default_factory=list)

    @property
    def is_singleton(self) -> bool:
        return self.keeps_name or self.fixed_namespace is not None

    @property
    def allows_neighbours(self) -> bool:
        return not (self.is_singleton or self.has_anonymous_children)
