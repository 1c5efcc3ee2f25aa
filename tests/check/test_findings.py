"""A finding as its reader uses it: the summary, the report, the kubectl steps, the replay and the regression test."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from kubeproof.api import reference
from kubeproof.api.documents import read_documents
from kubeproof.system.binaries import tool
from tests.check.test_command import QUICK, SAMPLE, plant
from tests.conftest import project_in
from tests.mutants.operator import CLEAN
from tests.project import client_for

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    with project_in(tmp_path_factory.mktemp("checked")) as project:
        plant(project, "OP-13", "OP-26", "OP-09")
        accept = '--dialect=operator.accept={"OP-09 Service/*": "it is shared"}'
        options = [accept, "--focus=OP-(09|13|26|27|31)", "--save-target=t.yaml", "--memory=0"]
        project.finished = project.kubeproof("check", *SAMPLE, *QUICK, *options)
        [project.finding] = project.specs["OP-13"].findings
        yield project


def test_findings_advice_passes_and_what_was_not_judged_are_set_apart(checked):
    checked.finished.expect(
        1,
        "Findings:\n  OP-13 Service/shop and 1 more: a Service selects the pods of both\nAdvice:\n  OP-26 observedGen",
        "Accepted:\n  OP-09 Service/shop: a child outlives the sample, even after a restart (it is shared)\n",
        "Not judged:\n  OP-31: name the previous release with --upgrade-from or --against\nPassed:\n  OP-27\n",
        "judged 4 of 4 cases, of 4 of 5 rules",
    )
    assert [*checked.outcomes.values()] == ["known_failure", "failed", "advice", "passed", "skipped"]


def test_a_finding_is_a_bug_report(checked):
    folder = checked.out / checked.finding.folder
    report = (folder / "report.md").read_text()
    assert "kubectl -n repro create -f sample-2.yaml" in report
    assert "create services shop-b: 201" in report.replace("patch", "create")
    assert "clients of one reach the other" in report
    assert "example.invalid/sites:2" in report
    assert [each.name for each in folder.iterdir() if str(checked.folder) in each.read_text()] == []
    assert read_documents(folder / "sample-2.yaml")[0]["metadata"] == {"name": "shop-b"}
    assert checked.finding.title in (checked.out / "report.html").read_text()


def test_its_kubectl_steps_show_the_bug(checked, project):
    kubeconfig = project.cluster_up(f"--target={checked.folder}/t.yaml")
    variables = {"KUBECONFIG": str(kubeconfig), "HOME": str(project.folder)}
    variables["PATH"] = f"{Path(tool('kubectl', None)).parent}:{os.environ['PATH']}"
    report = (checked.out / checked.finding.folder / "report.md").read_text()
    steps = report.partition("## Steps\n\n```text\n")[2].partition("```")[0]
    subprocess.run(["sh", "-ec", steps], cwd=checked.out / checked.finding.folder, env=variables, check=True)
    client = client_for(kubeconfig)
    selector = client.get(reference("v1", "Service", "shop", "repro"))["spec"]["selector"]
    selected = client.list("v1/Pod", namespace="repro", labels=",".join(map("=".join, selector.items())))
    assert sorted(pod["metadata"]["labels"]["site"] for pod in selected) == ["shop", "shop-b"]


def test_its_replay_command_shows_the_bug(checked):
    checked.kubeproof(*shlex.split(checked.finding.replay)[1:]).expect(1, checked.finding.title)


def test_its_regression_test_fails_until_the_bug_is_fixed(checked, project):
    test = checked.out / checked.finding.folder / "test_op_13.py"
    project.run(test, f"--target={checked.folder}/t.yaml").expect(1, checked.finding.title)
    project.run(test, f"--target={CLEAN.plant(project.folder)}").expect(0)


def test_stored_findings_are_replayed_and_one_that_no_longer_fits_says_so(checked, project):
    shutil.copytree(checked.out / ".findings", project.out / ".findings")
    [file] = project.out.glob(".findings/*/OP-13-*.json")
    file.write_text(file.read_text().replace('"name": "sample.yaml"', '"name": "as it was stored"'))
    old = (STORED / "scenario-v1.json").read_text().replace('"name": "sample.yaml"', '"name": "old"')
    project.write("kept/old.json", old.replace('"do": "create"', '"do": "create", "patch": {"spec": {"gone": 1}}'))
    project.write("kept/cut.json", old[:200])
    options = [
        f"--target={checked.folder}/t.yaml",
        "--focus=OP-13",
        f'--dialect=operator.findings="{project.folder}/kept"',
    ]
    project.kubeproof("check", *options, *QUICK).expect(1, "cut.json is damaged", "OP-13 old no longer fits the schema")
    assert "as it was stored: failed: a Service selects the pods of both" in [
        each.title for each in project.specs["OP-13"].steps
    ]


@pytest.mark.nightly
@pytest.mark.parametrize("name", ["op_13-0.2.0.txt", "op_13-replaying-0.2.0.txt"])
def test_a_regression_test_that_0_2_0_wrote_still_works(checked, project, name):
    test = project.write("test_op_13.py", (STORED / name).read_text())
    project.run(test, f"--target={checked.folder}/t.yaml").expect(1, "FAILED  test_op_13.py::test_op_13", "assert ")
    project.run(test, f"--target={CLEAN.plant(project.folder)}").expect(0)
