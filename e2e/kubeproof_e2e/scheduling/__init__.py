"""kube-scheduler: its built-in plugins, and Python plugins served to it as extenders."""

from pathlib import Path
from typing import Any

from pydantic import Field

import kubeproof
from kubeproof import Suite
from kubeproof_e2e import DialectModel


class Feature(kubeproof.Feature):
    FILTERING = "filtering"
    SCORING = "scoring"
    GATES = "gates"
    PREEMPTION = "preemption"
    PLUGINS = "plugins"
    PLUGIN_FAULTS = "plugin-faults"
    PROBES = "probes"


class Dialect(DialectModel):
    binary: str | None = None
    profile: dict[str, Any] = Field(default_factory=dict)
    node_number: str = "kubeproof.scheduling:NodeNumber"


def _why_stock(fields: object) -> str | None:
    dialect = Dialect.model_validate(fields)
    has_settings = dialect.profile.get("plugins") or dialect.profile.get("pluginConfig")
    if dialect.binary or has_settings or not dialect.node_number.startswith("kubeproof.scheduling"):
        return None
    return "the dialect gives no binary, profile or plugin of your own, so its specs would run the stock scheduler"


SUITE = Suite(
    Path(__file__).parent, Feature, Dialect.model_validate, tests_operator=False, why_uncertifiable=_why_stock
)
