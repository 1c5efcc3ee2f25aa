"""Run the specs against each planted bug, print the matrix, and fail on any hole in it."""

import argparse
import re
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

from tests.mutants.catalogue import planted_bugs, specs_by_suite
from tests.mutants.matrix import Matrix
from tests.mutants.verdict import try_bug


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutants", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="try only the bugs whose SUITE/NAME matches this")
    parser.add_argument("--jobs", type=int, default=2, help="how many bugs to try at once")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs is at least 1")
    try:
        pattern = re.compile(options.pattern)
    except re.error as error:
        parser.error(f"{options.pattern!r} is not a regular expression: {error}")
    chosen = [(suite, mutant) for suite, mutant in planted_bugs() if pattern.search(f"{suite}/{mutant.name}")]
    if not chosen:
        parser.error(f"{options.pattern!r} matches no bug")
    specs, verdicts = specs_by_suite(), []
    with ThreadPoolExecutor(options.jobs) as pool:
        for verdict in pool.map(lambda bug: try_bug(*bug, specs[bug[0]]), chosen):
            verdicts.append(verdict)
            print(f"[{len(verdicts)}/{len(chosen)}] {verdict.word}  {verdict.suite}/{verdict.mutant.name}", flush=True)
            for objection in verdict.objections:
                print(textwrap.indent(objection, "    "), flush=True)
    return Matrix(specs, verdicts, is_whole=not options.pattern).report()


if __name__ == "__main__":
    sys.exit(main())
