"""Rules that hold for any operator, judged from samples of its resources."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kubeproof
from kubeproof import Suite

if TYPE_CHECKING:
    from kubeproof.check.dialect import Dialect


class Feature(kubeproof.Feature):
    SETTLING = "settling"
    DRIFT = "drift"
    DELETION = "deletion"
    ISOLATION = "isolation"
    EDITS = "edits"
    INPUTS = "inputs"
    PERMISSIONS = "permissions"
    CONVENTIONS = "conventions"
    RESILIENCE = "resilience"
    OPERANDS = "operands"


def _dialect(fields: Mapping[str, Any]) -> "Dialect":
    from kubeproof.check.dialect import Dialect

    return Dialect.model_validate(fields)


SUITE = Suite(
    Path(__file__).parent,
    Feature,
    _dialect,
    why_uncertifiable=lambda dialect: "its verdicts hold only for the samples and the fields that were tried",
    paths=("samples", "examples", "upgradeFrom", "against", "findings"),
)
