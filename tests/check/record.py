"""Record the traces of tests/check/traces: the small operators as they are, and with each planted bug.

Each run loads this module as a pytest plugin, which keeps every trace that is judged.
"""

import argparse
import json
import lzma
import os
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubeproof.check import borrowing, coordinator
from kubeproof.check.judging import judge
from kubeproof.check.rule import OPERANDS
from kubeproof.check.rules import RULES
from tests.check.recorded import ADAPTER, FOLDER
from tests.mutants import stores
from tests.mutants.operator import CLEAN, MUTANTS
from tests.project import ROOT

_MOST_CASES = 4


def pytest_configure():
    def judge_and_keep(trace, *more):
        Path(os.environ["TRACES"], f"{uuid.uuid4()}.json").write_bytes(ADAPTER.dump_json(trace))
        return judge(trace, *more)

    coordinator.judge = borrowing.judge = judge_and_keep


def traces_of(mutant, rules):
    with tempfile.TemporaryDirectory() as scratch:
        options = [f"--target={mutant.plant(Path(scratch))}", f"--focus={'|'.join(rules)}", f"--out={scratch}/out"]
        options.append("--timeout=pod_start=15")
        variables = os.environ | {"PYTEST_PLUGINS": __spec__.name, "PYTHONPATH": str(ROOT), "TRACES": scratch}
        done = subprocess.run(
            [sys.executable, "-m", "kubeproof", "check", *options], env=variables, text=True, capture_output=True
        )
        assert done.returncode in (0, 1), done.stdout + done.stderr
        texts = (each.read_text() for each in Path(scratch).glob("*.json"))
        traces = [ADAPTER.validate_json(each.replace(scratch, "").replace(str(ROOT), "")) for each in texts]
    cases = (each for each in traces if each.scenario.is_case)
    return sorted(cases, key=lambda each: (len(each.scenario.parts), each.records[0].began))


def showing_the_bug(mutant):
    [(rule, shown)] = mutant.fails.items()
    own = [each for each in traces_of(mutant, [rule]) if judge(each, [rule]).seen]
    return next((each for each in own if each.scenario.name in shown), own[0])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.check.record", description=__doc__.partition("\n")[0])
    parser.add_argument("rules", nargs="*", default=[*RULES], help="such as OP-04 (default: all)")
    rules = parser.parse_args().rules
    mutants = [each for each in MUTANTS if each.fails.keys() & rules]
    with_operands = [each for each in rules if RULES[each].feature == OPERANDS]
    sorts = ((CLEAN, [each for each in rules if each not in with_operands]), (stores.CLEAN, with_operands))
    clean = [trace for operator, own in sorts if own for trace in traces_of(operator, own)]
    with ThreadPoolExecutor(3) as pool:
        broken = [*zip(mutants, pool.map(showing_the_bug, mutants), strict=True)]
    for rule in rules:
        judged = [each for each in clean if each.scenario.rule == rule and not judge(each, [rule]).why_not_judged]
        traces = {f"clean {each.scenario.name}": each for each in (*judged[:_MOST_CASES], *judged[-1:])}
        traces |= {mutant.name: trace for mutant, trace in broken if rule in mutant.fails}
        data = {name: ADAPTER.dump_python(trace, mode="json") for name, trace in traces.items()}
        (FOLDER / f"{rule}.json.xz").write_bytes(lzma.compress(json.dumps(data).encode()))
        print(rule, *traces, sep=", ")


if __name__ == "__main__":
    main()
