"""`--coverage`, for a Python operator and for a Go program."""

import os
import shutil
import subprocess

import coverage
import pytest

from kubeproof.errors import BadInput, ClusterError
from kubeproof.targets.coverage.collector import Collector
from kubeproof.targets.coverage.summary import summary_of_go, write_coverage
from tests.mutants.operator import CLEAN

PROFILE = """mode: atomic
example.com/a/main.go:3.13,5.2 2 7
example.com/a/main.go:7.13,8.9 3 0
example.com/a/main.go:9.2,12.2 4 0
example.com/a/zz_generated.deepcopy.go:3.13,40.2 31 0
"""
FUNCTIONS = """example.com/a/main.go:3:\t\tmain\t\t100.0%
example.com/a/main.go:7:\t\t*Site.grow\t0.0%
example.com/a/zz_generated.deepcopy.go:3:\tDeepCopy\t0.0%
total\t\t\t\t(statements)\t5.0%
"""
PROGRAM = """package main

import "os"

func rare() { println("rare") }

func main() {
	if len(os.Args) > 1 {
		rare()
	}
}
"""


def test_what_a_python_operator_ran_before_its_kills_is_written_as_coverage_py_does(project):
    target = CLEAN.plant(project.folder)
    with target.open("a") as file:
        file.write(f"coverage: [{target.parent}]\n")
    with (target.parent / "unused.py").open("w") as file:
        file.write("def never_called():\n    print(1)\n    print(2)\n")
    done = project.kubeproof("check", f"--target={target}", "--focus=OP-(03|08)", "--out=out")
    done.expect(0, "of the operator's statements ran", "never ran: never_called at sites/unused.py:2, 2 statements")
    summary = project.results.coverage
    data = coverage.CoverageData(str(project.out / summary.file))
    data.read()
    source = (target.parent / "manager.py").read_text().splitlines()
    ran = {source[number - 1].strip() for number in data.lines(str(target.parent / "manager.py"))}
    assert "client.delete(role_of(key))" in ran
    assert not [line for line in ran if line.startswith("ports = ")]
    assert len(ran) / 2 < summary.covered < summary.statements


def test_coverage_works_for_a_suite_and_a_process(project):
    project.kubeproof("run", "broadcastjob", "--focus=BJ-00", "--run-as=process", "--coverage", "--out=out").expect(0)
    assert 0 < project.results.coverage.covered < project.results.coverage.statements


def test_an_operator_that_cannot_be_measured_is_refused(tmp_path):
    with pytest.raises(BadInput, match="go build -cover"):
        Collector(tmp_path, []).require_signs(0)


def test_gos_blocks_are_summed_by_function_and_generated_code_is_not_listed():
    summary = summary_of_go(PROFILE, FUNCTIONS)
    assert (summary.covered, summary.statements) == (2, 40)
    assert [(x.name, x.place, x.statements) for x in summary.never_run] == [
        ("*Site.grow", "example.com/a/main.go:7", 7)
    ]


@pytest.mark.skipif(not shutil.which("go"), reason="it needs Go")
def test_the_counters_of_several_go_processes_are_joined(tmp_path):
    (tmp_path / "go.mod").write_text("module example.com/a\n\ngo 1.20\n")
    (tmp_path / "main.go").write_text(PROGRAM)
    subprocess.run(["go", "build", "-cover", "-o", "a"], cwd=tmp_path, check=True)
    folders = [Collector(tmp_path / name, []) for name in ("one", "two")]

    def run(collector, *arguments):
        subprocess.run(
            [tmp_path / "a", *arguments], env=os.environ | collector.variables(collector.folder, {}), check=True
        )
        return write_coverage([each.folder for each in folders], tmp_path / "out")

    assert [each.name for each in run(folders[0]).never_run] == ["rare"]
    joined = run(folders[1], "rarely")
    assert (joined.never_run, joined.covered) == ([], joined.statements)
    assert (tmp_path / "out" / joined.file).read_text().startswith("mode: set\n")
    for each in tmp_path.glob("*/go/covcounters.*"):
        each.unlink()
    with pytest.raises(ClusterError, match="never wrote its counters"):
        write_coverage([each.folder for each in folders], tmp_path / "out")
