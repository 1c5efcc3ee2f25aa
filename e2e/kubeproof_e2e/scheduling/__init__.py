"""kube-scheduler: its built-in plugins, and Python plugins served to it as extenders."""

from pathlib import Path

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


def _dialect(fields: object) -> object:
    from kubeproof.testers.scheduling import Dialect  # Every run loads every suite's entry point.

    return Dialect.model_validate(fields)


SUITE = Suite(Path(__file__).parent, Feature, _dialect)
