"""The rules that hold for any operator."""

from kubeproof.check.rule import Rule
from kubeproof.check.rules import (
    conventions,
    deletion,
    drift,
    edits,
    inputs,
    isolation,
    permissions,
    resilience,
    settling,
)

_MODULES = (settling, drift, deletion, isolation, edits, inputs, permissions, conventions, resilience)
RULES = {each.id: each for module in _MODULES for each in vars(module).values() if isinstance(each, Rule)}
