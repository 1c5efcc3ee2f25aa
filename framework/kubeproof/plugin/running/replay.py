"""The command that runs a failed spec again."""

import dataclasses
import re
import shlex

import pytest

from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import RUN
from kubeproof.plugin.running.failure import shortest
from kubeproof.plugin.running.operator_traffic import ATTEMPT
from kubeproof.plugin.running.state import STATE
from kubeproof.settings import ENVIRONMENT


def replay_command(item: pytest.Item) -> str:
    run, spec, context = item.config.stash[RUN], item.stash[SPEC], item.stash[STATE].context
    settings = run.settings
    if settings.cluster == "auto" and context and context.reservation.facts.cluster != "existing":
        settings = dataclasses.replace(settings, cluster=context.reservation.facts.cluster)
    attempt, groups = item.stash.get(ATTEMPT, None), [*ENVIRONMENT]
    if attempt and attempt.fault:
        settings = dataclasses.replace(settings, faults=False, fault_budget=None, fault=str(attempt.fault))
        groups.append("faults")
    if spec.suite:
        focus = "^" + re.escape(spec.id).replace("\\-", "-") + "$"
        words = ["kubeproof", "run", spec.suite, f"--focus={focus}", f"--seed={run.seed}"]
        return shlex.join([*words, *settings.flags(groups)])
    test = shortest(item.path) + "".join(item.nodeid.partition("::")[1:])
    return shlex.join(["pytest", test, f"--kube-seed={run.seed}", *settings.flags(groups, "kube-")])
