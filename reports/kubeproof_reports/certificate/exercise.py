"""Which passes a certificate may count: those that exercised what it certifies."""

from collections.abc import Mapping
from typing import Any

from kubeproof_reports.results import Results, SpecResult

SCHEDULING = "scheduling"
"""The suite whose specs start a scheduler of their own, and never reach an operator."""
_STOCK_PLUGINS = "kubeproof.scheduling"


def names_a_scheduler(dialect: Mapping[str, Any] | None) -> bool:
    """Whether a dialect of the scheduling suite gives its specs anything of the vendor's to run."""
    dialect = dialect or {}
    profile, plugin = dialect.get("profile"), str(dialect.get("nodeNumber") or _STOCK_PLUGINS)
    has_settings = isinstance(profile, dict) and (profile.get("plugins") or profile.get("pluginConfig"))
    return bool(dialect.get("binary") or has_settings or not plugin.startswith(_STOCK_PLUGINS))


def is_recorded(results: Results) -> bool:
    """False for the results of 0.1.0, whose certificates counted every pass."""
    return any(spec.exercised for spec in results.specs)


def unexercised(results: Results) -> list[SpecResult]:
    """The passes that a certificate leaves out."""
    passes = [spec for spec in results.specs if spec.outcome == "passed"] if is_recorded(results) else []
    return [spec for spec in passes if spec.exercised not in ("operator", "dialect")]
