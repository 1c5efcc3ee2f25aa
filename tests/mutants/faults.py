"""Bugs that pass every spec until a fault is injected."""

from tests.mutants.mutant import Mutant

MUTANTS: dict[str, list[Mutant]] = {}
"""By suite."""
