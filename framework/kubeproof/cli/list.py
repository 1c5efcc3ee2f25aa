"""`kubeproof list`."""

import contextlib
import io
import json
from argparse import Namespace

import pytest

from kubeproof.cli.run import suite_arguments
from kubeproof.errors import BadInput, EnvironmentFault
from kubeproof.plugin.marker import SPEC, Spec
from kubeproof.settings import Settings
from kubeproof.suites import registered_suites, suite_named


class _Collector:
    def __init__(self) -> None:
        self.specs: list[Spec] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.specs = [item.stash[SPEC] for item in session.items if SPEC in item.stash]


def main(arguments: Namespace) -> int:
    for name in arguments.suites:
        suite_named(name)
    collector, transcript = _Collector(), io.StringIO()
    options = ["--collect-only", "-q", "--assert=plain", *Settings.parsed(arguments).flags(prefix="kube-")]
    with contextlib.redirect_stdout(transcript):
        status = pytest.main([*suite_arguments(arguments.suites or [*registered_suites()]), *options], [collector])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise BadInput("the selection matches no spec")
    if status != pytest.ExitCode.OK:
        raise EnvironmentFault(f"the suites could not be collected:\n{transcript.getvalue()}")
    specs = sorted((spec for spec in collector.specs if spec.requirement), key=lambda spec: (spec.suite, spec.id))
    if arguments.json:
        print(json.dumps([spec.catalogue_entry() for spec in specs], indent=2))
    else:
        for spec in specs:
            print(f"{spec.id}  {spec.level:8}  {spec.feature:18}  {spec.requirement}")
    return 0
