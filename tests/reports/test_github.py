"""What a run tells GitHub Actions, and the action's own steps."""

import os
import subprocess
import sys

import pytest
import yaml
from markdown_it import MarkdownIt

from kubeproof_reports import github
from kubeproof_reports.results import Failure, Finding
from tests.project import ROOT, Finished
from tests.reports.made import run, spec

HOSTILE = "100%0A\r\n::stop-commands::x\n```\n# <img src=x>"
FAILING = """
def test_it(kube):
    kube.eventually(kube.get("v1/Namespace", kube.namespace), timeout=0.1).has({"status": {"phase": "Gone"}})
"""


def test_text_from_the_cluster_stays_text():
    texts = dict.fromkeys(("id", "title", "wanted", "seen", "replay", "folder"), HOSTILE)
    failed = spec("a,b::c", "failed", message=HOSTILE, failure=Failure(headline=HOSTILE, location="a,b.py:7"))
    results = run(failed, spec("B", "advice", findings=[Finding(is_advice=True, **texts)]))
    error, warning = github.annotations(results)
    assert error == (
        "::error file=a%2Cb.py,line=7,title=a%2Cb%3A%3Ac test_it::100%250A%0A::stop-commands::x%0A```%0A# <img src=x>"
    )
    assert warning.splitlines() == [warning]
    page = MarkdownIt().render(github.job_summary(results))
    assert ("<img" in page, "<h1>" in page, "<h3>Advice</h3>" in page) == (False, False, True)


@pytest.mark.nightly
def test_a_run_writes_its_summary_and_annotations(project):
    project.write("test_it.py", FAILING)
    summary = project.write("summary.md", "earlier\n")
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    project.run("test_it.py").expect(1, "\n::error file=test_it.py,line=2,title=test_it.py%3A%3Atest_it::Expected")
    assert summary.read_text().startswith("earlier\n## kubeproof")
    assert 'wanted "Gone"' in summary.read_text()


@pytest.mark.nightly
def test_the_actions_steps_install_kubeproof_and_pass_on_its_arguments_and_status(project):
    project.write("my tests/test_it.py", FAILING)
    scripts = {
        step.get("id"): step.get("run") for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    }
    env = project.env | {"PYTHON": sys.executable, "RUNNER_TEMP": str(project.folder), "PYTHONPATH": ""}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_OUTPUT": os.devnull, "COMMAND": "run", "OUT": "out"}
    env |= {"ARGUMENTS": "'my tests/test_it.py' --skip=$(touch%s)"}
    for step, status in (("install", 0), ("run", 1), ("contents", 0)):
        command = ["bash", "-eo", "pipefail", "-c", scripts[step]]
        done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True)
        Finished(done.returncode, done.stdout, done.stderr).expect(status)
    assert project.outcomes == {"test_it": "failed"}
