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


SUITE = Suite(Path(__file__).parent, Feature, Dialect.model_validate)
