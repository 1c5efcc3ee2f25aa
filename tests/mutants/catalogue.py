"""The conformance specs, the bugs, and which is aimed at which."""

import json
import subprocess
import sys
from importlib import import_module

from kubeproof.suites import registered_suites
from tests.mutants import faults


def specs_by_suite():
    listed = subprocess.run([sys.executable, "-m", "kubeproof", "list", "--json"], stdout=subprocess.PIPE, check=True)
    specs = json.loads(listed.stdout)
    return {suite: [spec["id"] for spec in specs if spec["suite"] == suite] for suite in registered_suites()}


def planted_bugs():
    """Each with its suite."""
    plain = {suite: import_module(f"{__package__}.{suite}").MUTANTS for suite in registered_suites()}
    return [(suite, mutant) for group in (plain, faults.MUTANTS) for suite in group for mutant in group[suite]]


def instances(name, spec_ids):
    """TJ-01 stands for each of its parametrised instances, and TJ-01[TFJob] for one."""
    return [spec_id for spec_id in spec_ids if name in (spec_id, spec_id.partition("[")[0])]


def unknown_ids(specs, bugs):
    return [
        f"{suite}/{mutant.name} names {name}, which is not a spec of its suite"
        for suite, mutant in bugs
        for name in (*mutant.fails, mutant.control)
        if not instances(name, specs.get(suite, []))
    ]


def never_aimed_at(specs, bugs):
    aimed_at = {
        spec_id
        for suite, mutant in bugs
        if not mutant.fault
        for name in mutant.fails
        for spec_id in instances(name, specs[suite])
    }
    return [spec_id for spec_ids in specs.values() for spec_id in spec_ids if spec_id not in aimed_at]
