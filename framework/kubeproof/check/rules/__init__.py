"""The rules that hold for any operator."""

from kubeproof.check.rule import Rule
from kubeproof.check.rules import (
    continuity,
    conventions,
    deletion,
    drift,
    edits,
    inputs,
    isolation,
    older_views,
    permissions,
    recovery,
    references,
    resilience,
    rollouts,
    series,
    settling,
    upgrades,
    variants,
)

_MODULES = (
    *(settling, drift, deletion, isolation, edits, inputs, permissions, conventions, resilience),
    *(series, variants, rollouts, references, older_views, recovery, continuity, upgrades),
)
_EVERY = (each for module in _MODULES for each in vars(module).values() if isinstance(each, Rule))
RULES = {each.id: each for each in sorted(_EVERY, key=lambda each: each.id)}
