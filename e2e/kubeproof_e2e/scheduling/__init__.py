"""kube-scheduler: its built-in plugins, and Python plugins served to it as extenders."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

import kubeproof
from kubeproof import Suite


class Feature(kubeproof.Feature):
    FILTERING = "filtering"
    SCORING = "scoring"
    GATES = "gates"
    PREEMPTION = "preemption"
    PLUGINS = "plugins"
    PLUGIN_FAULTS = "plugin-faults"
    PROBES = "probes"


class Dialect(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)

    binary: str | None = None
    profile: dict[str, Any] = {}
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
