"""One run of specs that fail in different ways, and what it leaves for the reader."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from kubeproof.api.documents import read_documents
from kubeproof_reports.screen import screen_of

CONFTEST = """
    def pytest_kubeproof_after_failure(kube, dump):
        names = [each["metadata"]["name"] for each in kube.list("ConfigMap")]
        if "breaks-the-hook" in names:
            raise RuntimeError("the hook broke")
        dump.attach("../maps.txt", " ".join(names))
"""
SPECS = """
    import pathlib, pytest
    from tests.samples import config_map, definition, pod

    def test_unschedulable(kube):
        with kube.step("Create a pod that fits nowhere"):
            made = kube.create(pod(nodeSelector={"no": "where"}))
            kube.eventually(made).has({"status": {"conditions": [{"reason": "Unschedulable"}]}})
        with kube.step("Wait for it to run"):
            kube.eventually(made, timeout=0.1).has({"status": {"phase": "Running"}})

    def test_nobody_reconciles(kube):
        group = f"{kube.namespace}.example.com"
        kube.create(definition("Widget", group))
        widget = kube.create({"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}})
        kube.eventually(widget, timeout=0.1).has({"status": {"ready": True}})

    def test_held(kube):
        held = kube.create(config_map("held") | {"metadata": {"name": "held", "finalizers": ["example.com/hold"]}})
        kube.delete(held)
        kube.eventually(held, timeout=0.1).gone()

    @pytest.fixture
    def broken(kube):
        kube.create(config_map("from-setup"))
        raise RuntimeError("setup broke")

    def test_setup(broken):
        pass

    def test_hook(kube):
        kube.create(config_map("breaks-the-hook"))
        assert 1 + 1 == 3

    def test_secrets(kube):
        password = pathlib.Path("password").read_text()
        kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p": password}})
        leak = kube.create(config_map("leak", url=f"db://me:{password}@db"))
        kube.patch(leak, {"data": {"again": password}})
        print(password, kube.kubeconfig.read_text())
        with kube.step(f"Log in with {password}"):
            assert kube.get(leak)["data"]["url"] == "db://someone-else-entirely@another.example.com/database"

    def test_typo(kube):
        kube.create(config_map("map") | {"dta": {}})

    def test_unknown_kind(kube):
        kube.create(config_map("map") | {"kind": "ConfigMapp"})

    def test_forgotten_check(kube):
        kube.eventually(kube.create(config_map("map")))

    def test_forgotten_with(kube):
        kube.never(kube.create(config_map("map"))).exists()

    def test_vanished_node(kube):
        from tests.project import client_for
        [node] = kube.nodes.create()
        client_for(kube.kubeconfig).delete(node)
        kube.eventually(kube.create(pod(**kube.nodes.placement)), timeout=0.1).has({"status": {"phase": "Running"}})

    def test_too_many(kube):
        made = [kube.create(config_map(f"map-{n}")) for n in range(2)]
        kube.eventually(kube.select("ConfigMap", name="map-0"), timeout=0.1).at_least(len(made))

    def test_large(kube):
        wanted = {f"key{n}": "long " * 999 for n in range(99)} | {"key20": {"\\udcff": pytest.approx(1)}}
        kube.eventually(kube.create(config_map("map")), timeout=0.1).has({"data": wanted})

    def test_passes(kube):
        with kube.step("Outer <b>"), kube.step("Inner"):
            assert kube.namespace
"""
PASSWORD = "correct-horse-battery-staple-and-then-some-more"


@pytest.fixture(scope="module")
def run(module_project):
    module_project.write("conftest.py", CONFTEST)
    module_project.write("test_it.py", SPECS)
    module_project.write("password", PASSWORD)
    module_project.finished = module_project.run("test_it.py", "--timeout=cleanup=0.1", "--", "-v")
    return module_project


def dumped(run, name):
    return {path.name: path.read_text() for path in (run.out / each for each in run.specs[name].attachments)}


def test_the_screen_says_where_what_and_why(run):
    screen = run.specs["test_unschedulable"].message
    for text in (
        "Step:         Wait for it to run",
        "At:           test_it.py:9",
        'status.phase: wanted "Running", seen "Pending"',
        "the timeout is 0.1 s",
        "Likely cause: Pod pod cannot be scheduled: 0/",
        "didn't match Pod's node affinity/selector",
    ):
        assert text in screen
    assert len(screen.splitlines()) <= 24
    run.finished.expect(1, screen)


def test_the_results_hold_the_failure_as_data(run):
    spec = run.specs["test_unschedulable"]
    failure, [field] = spec.failure, spec.failure.details
    assert (failure.step, failure.location) == ("Wait for it to run", "test_it.py:9")
    assert (field.object, field.path, field.wanted, field.seen) == ("Pod pod", "status.phase", "Running", "Pending")
    dump = re.search("Dump: +(.*)", spec.message)[1]
    assert screen_of(failure, None, spec.causes, spec.replay, dump) == spec.message

    count = run.specs["test_too_many"].failure.details[0]
    assert (count.path, count.wanted, count.seen, count.as_wanted) == (None, "at least 2", 1, False)
    raised = run.specs["test_hook"].failure
    assert (raised.headline, len(raised.not_dumped)) == ("assert (1 + 1) == 3", 1)
    assert "test_it.py:" in raised.traceback
    assert run.specs["test_passes"].failure is None


def test_a_large_failure_is_cut_in_the_results_and_whole_in_its_dump(run):
    details = run.specs["test_large"].failure.details
    assert (len(details), details[25].text) == (51, "... 50 more in summary.txt")
    assert "is of type string" in details[-1].text
    assert max(len(str(each.wanted)) for each in details) < 1010
    assert "data.key50: wanted" in dumped(run, "test_large")["summary.txt"]


def test_the_replay_command_fails_the_same_way(run):
    command = shlex.split(run.specs["test_unschedulable"].message.rpartition("Replay:")[2])
    assert command[0] == "pytest"
    run.pytest(*command[1:]).expect(1, 'wanted "Running", seen "Pending"', "test_unschedulable - Expected Pod pod to")


def test_the_dump_holds_the_objects_nodes_events_and_timeline(run):
    files = dumped(run, "test_unschedulable")
    assert "kind: Pod" in files["objects.yaml"]
    assert "name: worker-1" in files["nodes.yaml"]
    assert "FailedScheduling" in files["events.txt"]
    order = ["STEP Create a pod", "Pod pod created", "Unschedulable", "STEP Wait for it", "FAILURE"]
    assert sorted(order, key=files["timeline.txt"].index) == order


@pytest.mark.parametrize(
    ("name", "outcome", "text"),
    [
        ("test_nobody_reconciles", "failed", "no status was ever written on Widget w: this run has no operator"),
        ("test_held", "failed", "held by the finalizer example.com/hold"),
        ("test_setup", "error", "setup broke"),
        ("test_typo", "failed", 'unknown field "dta"'),
        ("test_unknown_kind", "failed", "did you mean v1/ConfigMap?"),
        ("test_forgotten_check", "failed", "checked nothing"),
        ("test_forgotten_with", "failed", "need `with`"),
        ("test_vanished_node", "error", "an error of the environment, not of the operator"),
    ],
)
def test_the_cause_is_named(run, name, outcome, text):
    assert run.outcomes[name] == outcome
    assert text in run.specs[name].message
    assert "kubeproof/api/" not in run.specs[name].message


def test_a_failure_in_setup_is_dumped_before_teardown(run):
    files = dumped(run, "test_setup")
    assert "name: from-setup" in files["objects.yaml"]
    assert "from-setup" in files["maps.txt"]


def test_a_dump_that_fails_does_not_hide_the_failure(run):
    assert "assert (1 + 1) == 3" in run.specs["test_hook"].message
    assert "Not dumped:   an after-failure hook: RuntimeError: the hook broke" in run.specs["test_hook"].message


def test_no_secret_reaches_the_terminal_or_any_file(run, kept_cluster):
    token = read_documents(kept_cluster.kubeconfig)[0]["users"][0]["user"]["token"]
    texts = {path: path.read_text() for path in run.out.rglob("*") if path.is_file()} | {"": run.finished.output}
    assert "db://me:[redacted]@db" in dumped(run, "test_secrets")["objects.yaml"]
    for piece in (token, PASSWORD[:7], PASSWORD[-9:]):
        assert [where for where, text in texts.items() if piece in text] == []


def test_steps_show_in_the_terminal(run):
    run.finished.expect(1, "    STEP Outer <b> (", "      STEP Inner (", "STEP Wait for it to run (FAILED)")


def test_junit_and_allure_agree_with_the_results(run):
    root = ElementTree.parse(run.out / "junit.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["14", "11", "2"]
    summaries = [each.get("message") for each in root.iter("failure")]
    assert any(each.startswith("Wait for it to run: Expected Pod pod") and '"Pending"' in each for each in summaries)
    folder = run.out / "allure-results"
    results = [json.loads(path.read_text()) for path in folder.glob("*-result.json")]
    by_name = {result["name"].rpartition("::")[2]: result for result in results}
    statuses = {"passed": "passed", "failed": "failed", "error": "broken"}
    assert {name: each["status"] for name, each in by_name.items()} == {
        name: statuses[outcome] for name, outcome in run.outcomes.items()
    }
    assert by_name["test_passes"]["steps"][0]["steps"][0]["name"] == "Inner"
    failed = by_name["test_unschedulable"]
    assert [step["status"] for step in failed["steps"]] == ["passed", "failed"]
    attached = {each["name"]: (folder / each["source"]).read_text() for each in failed["attachments"]}
    assert attached == dumped(run, "test_unschedulable")
