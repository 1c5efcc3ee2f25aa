"""One spec for each rule of the engine behind `kubeproof check`, which judges them all in one run."""

from collections.abc import Callable

from kubeproof import conformance
from kubeproof.check.rules import RULES
from kubeproof_e2e.operator import Feature

_Spec = Callable[[Callable[[], None]], None]


def _spec_for(id: str) -> _Spec:
    @conformance(id, feature=Feature(RULES[id].feature), requirement=RULES[id].requirement)
    def spec(judge_rule: Callable[[], None]) -> None:
        judge_rule()

    return spec


globals().update({f"test_{rule.name}": _spec_for(id) for id, rule in RULES.items()})
