import json

import pytest

from kubeproof.api import name_of
from kubeproof.errors import BadInput
from kubeproof.scheduling import NodeNumber, PluginFailed
from kubeproof.scheduling.extender import Extender
from tests.samples import pod

PREFIX = "kube-scheduler-simulator.sigs.k8s.io/"


class Raises:
    def filter(self, pod, node):
        raise ValueError("no")


def test_the_results_are_written_on_the_pod(kube):
    one, two = map(name_of, kube.nodes.create(2))
    kube.scheduler(NodeNumber()).place(pod("pod2", **kube.nodes.placement))
    written = kube.get("Pod", "pod2")["metadata"]["annotations"]
    assert written[f"{PREFIX}selected-node"] == two
    assert json.loads(written[f"{PREFIX}finalscore-result"])[two]["NodeNumber"] == "100"
    verdicts = json.loads(written[f"{PREFIX}filter-result"])
    assert (verdicts[one], verdicts["worker-1"]) == ({"built-in filters": "passed"}, {"built-in filters": "rejected"})


def test_an_error_on_a_pod_that_nobody_asks_about_ends_the_next_wait(kube):
    made = kube.create(pod(schedulerName=kube.scheduler(Raises()).name))
    with pytest.raises(PluginFailed, match=r"(?s)Raises\.filter.*ValueError: no"):
        kube.eventually(made).has({"status": {"phase": "Running"}})


def test_a_plugin_that_the_scheduler_passes_over_is_an_error(kube, monkeypatch):
    entries = Extender.entries
    monkeypatch.setattr(Extender, "entries", lambda *given: [each for each in entries(*given) if "weight" not in each])
    with pytest.raises(PluginFailed, match=r"NodeNumber\.score was not called for pod, although its phase ran"):
        kube.scheduler(NodeNumber()).place(pod())


@pytest.mark.parametrize("probe", [False, True])
def test_a_plugin_that_the_binary_lacks_is_named(kube, probe):
    config = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "NodeNumber"}]}}}]}
    with pytest.raises(BadInput, match="enables NodeNumber, which this scheduler binary lacks"):
        kube.scheduler(config=config, probe=probe)


def test_a_misspelt_field_of_the_configuration_is_named(kube):
    with pytest.raises(BadInput, match="paralelism"):
        kube.scheduler(config={"paralelism": 2})


def test_a_failed_specs_dump_has_the_table(warm_project):
    source = """
        from tests.samples import pod

        def test_before(kube):
            kube.scheduler().place(pod("earlier"))

        def test_it(kube):
            kube.scheduler().place(pod())
            omitted = {"kubeproof.dev/nodes-omitted": "0"}
            kube.eventually(kube.get("Pod", "pod")).has({"metadata": {"annotations": omitted}})
            assert False
    """
    warm_project.write("test_it.py", source)
    warm_project.pytest("--disable-plugin-autoload", "-pkubeproof", "--kube-out=out").expect(1, "1 failed, 1 passed")
    [table] = warm_project.out.glob("failures/*/decisions.txt")
    assert "pod is on worker-" in table.read_text()
    assert "earlier" not in table.read_text()
    timeline = table.with_name("timeline.txt").read_text()
    assert "spec.nodeName" in timeline
    assert "annotations" not in timeline
    assert [each for each in warm_project.processes() if "-v=10" in each.cmdline()] == []
