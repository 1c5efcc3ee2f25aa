"""Print each figure with its method. The status is 1 if a target is missed, and 2 if a benchmark broke."""

import argparse
import contextlib
import inspect
import os
import sys
import tempfile
import textwrap

from hack.bench import check, explain, faults, growth, operands, operators, overhead, peers, redaction, report, suites
from hack.bench.running import Broken

DEFAULT = (
    peers.ginkgo,
    peers.chainsaw,
    overhead.empty_spec,
    overhead.latency,
    overhead.one_test,
    overhead.ready,
    suites.all_suites,
    operators.broadcast,
    overhead.unused,
    overhead.proxy,
    redaction.redaction,
    report.report,
    explain.explain,
    operators.training,
    operators.queueing,
)
ON_REQUEST = (
    *(suites.each_suite, suites.one_environment, suites.workers, faults.faults, *growth.ALL),
    *(check.check_minute, check.check_cases, check.check_operands, operands.sample_up),
)
_PATHS = (
    "KRUISE_MANAGER",
    "KRUISE_CONFIG",
    "KRUISE_E2E",
    "CHAINSAW",
    "KUBEPROOF_BASELINE",
    "KUBEPROOF_TARGET",
    "KUBEPROOF_CORPUS",
)


def main() -> int:
    known = {benchmark.__name__: benchmark for benchmark in (*DEFAULT, *ON_REQUEST)}
    parser = argparse.ArgumentParser(prog="python -m hack.bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; default: up to {DEFAULT[-1].__name__}"
    )
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no such benchmark: {', '.join(unknown)}; they are {', '.join(known)}")
    for name in _PATHS:
        if name in os.environ:
            os.environ[name] = os.path.realpath(os.environ[name])
    status = 0
    for benchmark in [known[name] for name in names] or DEFAULT:
        print(f"\n{benchmark.__name__}\n{textwrap.indent(inspect.getdoc(benchmark) or '', '  # ')}", flush=True)
        with tempfile.TemporaryDirectory(prefix="kp") as scratch, contextlib.chdir(scratch):
            os.environ["TMPDIR"] = scratch  # So that a cluster of the user's is neither used nor stopped.
            try:
                for figure in benchmark():
                    print(f"  {figure}", flush=True)
                    status = max(status, figure.is_missed)
            except Broken as error:
                print(textwrap.indent(f"BROKEN: {error}", "  "), flush=True)
                status = 2
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
