"""A run deletes and overwrites only what kubeproof wrote, and never one of its own inputs."""

import pytest

from kubeproof.cli import main
from kubeproof_reports import output
from tests.mutants.operator import CLEAN
from tests.project import ROOT

CHECK = ["check", "sites/install.yaml", "--binary=sites/manager", "--sample=sites/sample.yaml", "--out=out"]
NOTHING = "--focus=no-such-rule"


def names_in(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.name != ".kubeproof")


def test_only_unchanged_files_of_kubeproofs_are_cleared(tmp_path):
    for name in ("results.json", "failures/a/dump.txt", "failures/b/test_it.py", "failures/c/dump.txt"):
        output.write(tmp_path, name, "written")
    (tmp_path / "failures/b/test_it.py").write_text("edited")
    (tmp_path / "failures/c/notes.md").write_text("mine")
    output.prepare(tmp_path)
    assert names_in(tmp_path) == [
        "failures",
        "failures/b",
        "failures/b/test_it.py",
        "failures/c",
        "failures/c/notes.md",
    ]
    with pytest.raises(FileExistsError):
        output.write(tmp_path, "failures/b/test_it.py", "again")
    assert (tmp_path / "failures/b/test_it.py").read_text() == "edited"


def test_an_input_is_kept_for_its_run_and_cleared_by_a_later_one(tmp_path):
    sample = output.write(tmp_path, "failures/a/sample.yaml", "first")
    output.prepare(tmp_path, lambda: [sample])
    with pytest.raises(FileExistsError):
        output.write(tmp_path, "failures/a/sample.yaml", "second")
    output.prepare(tmp_path)
    assert names_in(tmp_path) == []


def test_nothing_is_removed_or_written_through_a_link(tmp_path):
    out, mine = tmp_path / "out", tmp_path / "mine"
    output.write(out, "failures/dump.txt", "text")
    (out / "failures").rename(mine)
    (out / "failures").symlink_to(mine)
    output.prepare(out)
    (out / "junit.xml").symlink_to(tmp_path / "absent")
    with pytest.raises(FileExistsError):
        output.write(out, "junit.xml", "text")
    assert (names_in(mine), (tmp_path / "absent").exists()) == (["dump.txt"], False)


def test_a_regression_test_runs_where_it_was_put_and_every_finding_stays(project):
    CLEAN.plant(project.folder)
    project.kubeproof(*CHECK, NOTHING).expect(5)
    test = output.write(project.out, "failures/OP-04/1/test_op_04.py", "def test_op_04():\n    assert __name__\n")
    other = output.write(project.out, "failures/OP-09/1/report.md", "another finding")
    project.run(test, "--target=out/check-target.yaml").expect(0)
    assert [each.exists() for each in (test, other, project.out / "check-target.yaml")] == [True] * 3


@pytest.mark.parametrize("name", ["check-target.yaml", "results.json", "allure-results/categories.json"])
def test_a_file_of_the_users_with_a_reports_name_stays(project, name):
    CLEAN.plant(project.folder)
    mine = project.write(f"out/{name}", "# mine")
    project.kubeproof(*CHECK, NOTHING).expect(4, f"it holds a {name} that")
    assert mine.read_text() == "# mine"


def test_a_comparison_replaces_only_a_comparison(tmp_path, capsys):
    run = ROOT / "tests/certificate/sample-v1"
    assert [main(["compare", str(run), f"--out={tmp_path}/a.html"]) for _ in range(2)] == [0, 0]
    (tmp_path / "index.html").write_text("mine")
    assert main(["compare", str(run), f"--out={tmp_path}/index.html"]) == 4
    assert (tmp_path / "index.html").read_text() == "mine"


def test_explain_does_not_annotate_over_its_input(project):
    pod = project.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: p}}")
    project.write("nodes.yaml", "{apiVersion: v1, kind: Node, metadata: {name: n1}}")
    project.kubeproof("explain", pod, "--nodes=nodes.yaml", f"--annotated={pod}").expect(4, "one of the inputs")
