"""Plain tests, which need no cluster."""

from xml.etree import ElementTree

import pytest

from kubeproof.cli import main
from kubeproof_reports.results import Results

FOUR = """
    import pytest

    def test_a(): assert True
    def test_b(): pytest.skip("not here")
    @pytest.mark.parametrize("n", {order})
    def test_c(n): assert n == 1
"""
REPEATED = """
    import itertools, os, unittest, pytest

    def turn(name):
        for number in itertools.count(1):
            try:
                os.mkdir(f"{name}-{number}")
                return number
            except FileExistsError:
                pass

    @pytest.fixture
    def fresh():
        return []

    @pytest.mark.parametrize("n", [1, 2])
    def test_steady(fresh, n):
        fresh.append(turn(f"steady{n}"))
        assert len(fresh) == 1

    class TestFlaky:
        def test_flaky(self):
            if turn("flaky") == 2:
                pytest.fail("the second run")

    class Old(unittest.TestCase):
        def test_old(self):
            self.assertTrue(turn("old"))

    def test_skipped_by_a_hook():
        raise AssertionError
"""
HOOK = """
    def pytest_collection_modifyitems(items):
        items[-1].add_marker("skip")
"""


def run(project, out, *options):
    only_ours = ["--disable-plugin-autoload", "-pkubeproof", "-pxdist"]
    return project.pytest("test_it.py", *only_ours, f"--kube-out={out}", *options)


def test_shards_make_up_the_whole_whatever_their_seeds_and_order(project, capsys):
    for index, (order, status) in enumerate([([1, 2], 1), ([2, 1], 0), ([2, 1], 0)], 1):
        project.write("test_it.py", FOUR.format(order=order))
        options = [f"--kube-shard={index}/3", f"--kube-seed={index}"]
        run(project, f"s{index}", *options).expect(status, f"in shard {index}/3")
    folders = [project.folder / f"s{index}" for index in (1, 2, 3)]
    shards = [Results.load(folder / "results.json") for folder in folders]
    assert [(each.verdict, len(each.specs)) for each in shards] == [("failed", 2), ("nothing_passed", 1), ("passed", 1)]
    assert ElementTree.parse(folders[1] / "junit.xml").getroot().get("errors") == "0"
    assert main(["merge", *map(str, folders), f"--out={project.out}"]) == 1
    assert project.outcomes == {"test_a": "passed", "test_b": "skipped", "test_c[1]": "passed", "test_c[2]": "failed"}


def test_an_empty_shard_is_not_red_but_an_empty_selection_is(project):
    project.write("test_it.py", FOUR.format(order=[1]))
    run(project, "out", "--kube-shard=9/9", "-n1").expect(0, "shard 9/9 got none")
    assert project.results.verdict == "nothing_passed"
    run(project, "out", "--kube-shard=9/9", "--kube-focus=typo").expect(5, "the selection matches no spec")


def test_a_spec_that_fails_once_is_failed_and_flaky(project):
    project.write("test_it.py", REPEATED)
    project.write("conftest.py", HOOK)
    run(project, "out", "--kube-repeat=3", "-n2").expect(1, "test_flaky is flaky: 2 passed, 1 failed in 3 runs")
    assert {name: (spec.outcome, sorted(run.outcome for run in spec.runs)) for name, spec in project.specs.items()} == {
        "test_steady[1]": ("passed", ["passed"] * 3),
        "test_steady[2]": ("passed", ["passed"] * 3),
        "test_old": ("passed", ["passed"] * 3),
        "test_flaky": ("failed", ["failed", "passed", "passed"]),
        "test_skipped_by_a_hook": ("skipped", ["skipped"] * 3),
    }
    assert (project.results.selected, project.results.options) == (5, ["--repeat=3"])
    assert len(list(project.folder.glob("steady*"))) == 6
    assert "the second run" in project.specs["test_flaky"].message
    assert "[gw" not in project.specs["test_flaky"].message


def test_a_run_that_crashes_its_worker_counts(project):
    project.write(
        "test_it.py", "import os\ndef test_it():\n    os.mkdir('a') if not os.path.exists('a') else os._exit(1)"
    )
    run(project, "out", "--kube-repeat=2", "-n1", "--max-worker-restart=0").expect(3)
    assert [run.outcome for run in project.specs["test_it"].runs] == ["passed", "error"]


def test_a_message_that_is_not_utf_8_costs_no_report(project):
    project.write("test_it.py", "import os\ndef test_it():\n    raise ValueError(os.fsdecode(b'caf\\xe9'))")
    project.env["PYTHONIOENCODING"] = "utf-8:replace"
    run(project, "out", "--kube-repeat=2").expect(1)
    assert ["ValueError: caf\\udce9" in run.message for run in project.specs["test_it"].runs] == [True, True]


@pytest.mark.parametrize("option", ["--shard=0/3", "--shard=4/3", "--shard=2", "--repeat=0", "--repeat=1.5"])
def test_a_wrong_number_is_refused(option, capsys):
    assert main(["run", option]) == 4
    assert f"'{option.partition('=')[2]}' is not a" in capsys.readouterr().err
