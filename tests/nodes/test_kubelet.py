import pytest

from kubeproof import ExpectationFailed
from kubeproof.api import condition, name_of, reference
from kubeproof.errors import BadInput
from kubeproof.nodes.heartbeats import between_beats
from kubeproof.timeouts import Timeouts
from tests.samples import needing_secret, pod

RUNNING = {"status": {"phase": "Running"}}
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
ZONE = "topology.kubernetes.io/zone"
NOT_FOUND = 'secret "login" not found'


def test_a_fake_node_is_ready_and_takes_only_its_specs_pods(kube):
    [node] = kube.nodes.create(labels={"disk": "ssd"}, allocatable={"cpu": "2"})
    assert condition(node, "Ready")["status"] == "True"
    assert (node["metadata"]["labels"]["disk"], node["status"]["allocatable"]["cpu"]) == ("ssd", "2")
    stranger = kube.create(pod("stranger", nodeSelector=kube.nodes.selector))
    kube.eventually(stranger).has({"status": {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}})
    ours = kube.eventually(kube.create(pod("ours", **kube.nodes.placement))).has(RUNNING)
    assert ours["spec"]["nodeName"] == name_of(node)
    assert {each["type"]: each["status"] for each in ours["status"]["conditions"]} == dict.fromkeys(
        ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"], "True"
    )


def test_reachable_nodes_follow_taints_and_cordons(kube):
    plain, tainted, cordoned = kube.nodes.create(3)
    kube.nodes.taint(tainted, {"key": "gpu", "effect": "NoExecute"})
    kube.nodes.cordon(cordoned)

    def reachable(*tolerations):
        return {name_of(node) for node in kube.nodes.reachable(tolerations)}

    workers = {"worker-1", "worker-2", "worker-3"}
    assert reachable() == workers
    assert reachable(kube.nodes.toleration) == workers | {name_of(plain)}
    assert name_of(tainted) in reachable(kube.nodes.toleration, {"key": "gpu", "operator": "Exists"})
    assert name_of(cordoned) in reachable({"operator": "Exists"})


@pytest.mark.nightly
def test_a_fake_nodes_lease_is_renewed(kube):
    [node] = kube.nodes.create()
    lease = reference("coordination.k8s.io/v1", "Lease", name_of(node), "kube-node-lease")
    kube.eventually(lease, timeout=40).has({"spec": {"holderIdentity": name_of(node)}})


def test_pods_do_as_they_are_told(kube):
    kube.nodes.create()
    flaky, doomed = (kube.create(pod(name, restartPolicy="OnFailure", **kube.nodes.placement)) for name in "ab")
    assert condition(kube.pods.unready(flaky), "Ready")["reason"] == "ContainersNotReady"
    [crashed] = kube.pods.crash(flaky, 2, exit_code=9)["status"]["containerStatuses"]
    assert (crashed["restartCount"], crashed["lastState"]["terminated"]["exitCode"]) == (2, 9)
    succeeded = kube.pods.succeed(flaky)
    assert (succeeded["status"]["phase"], condition(succeeded, "Ready")["reason"]) == ("Succeeded", "PodCompleted")
    failed = kube.pods.fail(doomed, 137, reason="Evicted")["status"]
    assert (failed["phase"], failed["reason"]) == ("Failed", "Evicted")
    assert failed["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 137
    with pytest.raises(AssertionError, match="has already failed"):
        kube.pods.succeed(doomed)


def test_what_a_real_kubelet_would_never_do_is_refused(kube):
    kube.nodes.create()
    server = kube.create(pod("server", restartPolicy="Always", **kube.nodes.placement))
    with pytest.raises(BadInput, match="can never succeed"):
        kube.pods.succeed(server)
    with pytest.raises(BadInput, match="would not restart"):
        kube.pods.crash(kube.create(pod("once", **kube.nodes.placement)))


def test_a_graceful_deletion_is_completed(kube):
    kube.nodes.create()
    running = kube.eventually(kube.create(pod(terminationGracePeriodSeconds=3600, **kube.nodes.placement))).has(RUNNING)
    kube.delete(running)
    kube.eventually(running).gone()
    assert kube.list("Pod") == []


def test_shared_workers_play_a_command_and_never_run_it(kube, tmp_path):
    other = kube.create(pod("other", ["touch", str(tmp_path / "ran")]))
    retrying = kube.create(pod("retrying", ["sh", "-c", "exit 2"], restartPolicy="OnFailure"))
    kube.eventually(retrying).has({"status": {"phase": "Running", "containerStatuses": [{"restartCount": 1}]}})
    kube.eventually(kube.create(pod("brief", ["sleep", "0.1"]))).has({"status": {"phase": "Succeeded"}})
    kube.eventually(other).has(RUNNING)
    assert not (tmp_path / "ran").exists()


def test_a_node_that_kubeproof_did_not_make_is_left_alone(kube):
    taints = [{"key": "someone-elses", "effect": "NoSchedule"}]
    foreign = kube.create(reference("v1", "Node", kube.name(cluster_wide=True)) | {"spec": {"taints": taints}})
    [ours] = kube.nodes.create()
    theirs = kube.create(pod("theirs", nodeName=name_of(foreign), tolerations=[{"operator": "Exists"}]))
    with kube.always(theirs).has({"status": {"phase": "Pending"}}):
        kube.eventually(kube.create(pod("witness", nodeName=name_of(ours)))).has(RUNNING)
    with pytest.raises(BadInput, match="real node"):
        kube.pods.succeed(theirs)
    kube.delete(theirs, force=True)


def test_kubernetes_own_job_controller_accepts_the_simulation(kube):
    template = {"spec": pod(command=["sleep", "0"])["spec"]}
    job = kube.create(reference("batch/v1", "Job", "job") | {"spec": {"completions": 2, "template": template}})
    kube.eventually(job).has({"status": {"succeeded": 2, "conditions": [{"type": "Complete", "status": "True"}]}})


def test_nodes_have_addresses_and_zones_and_no_two_addresses_are_alike(kube):
    kube.nodes.create(20, start="manual")
    [bare] = kube.nodes.create(labels={ZONE: None})
    nodes = kube.list("Node")
    assert len({node["status"]["addresses"][0]["address"] for node in nodes}) == len(nodes)
    assert ZONE not in bare["metadata"]["labels"]
    assert len({node["metadata"]["labels"][ZONE] for node in nodes if name_of(node).startswith("worker-")}) == 3
    told = [kube.pods.ready(kube.create(pod(f"told-{n}", **kube.nodes.placement))) for n in range(3)]
    started = [kube.eventually(kube.create(pod(f"started-{n}"))).has(RUNNING) for n in range(3)]
    assert len({each["status"]["podIP"] for each in told + started}) == 6


def test_a_pod_on_a_fake_node_waits_for_its_secret_and_cannot_be_told_otherwise(kube, monkeypatch):
    kube.nodes.create()
    waiting = kube.create(needing_secret("login", **kube.nodes.placement))
    kube.eventually(waiting).has({"status": {"containerStatuses": [{"state": {"waiting": {"message": NOT_FOUND}}}]}})
    kube.eventually(kube.select("v1/Event")).at_least(1, {"type": "Warning", "message": f"Error: {NOT_FOUND}"})
    with monkeypatch.context() as patch:
        patch.setattr(kube._history, "timeouts", Timeouts(overrides={"reaction": 0.05}))
        with pytest.raises(ExpectationFailed, match=NOT_FOUND):
            kube.pods.ready(waiting)
    kube.create(reference("v1", "Secret", "login"))
    assert kube.pods.succeed(waiting)["status"]["phase"] == "Succeeded"


def test_a_status_that_a_spec_wrote_by_hand_is_left_alone(kube):
    [manual], [ready] = kube.nodes.create(start="manual"), kube.nodes.create()
    stuck = {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0}
    statuses = {"containerStatuses": [stuck | {"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
    pending = kube.patch_status(kube.create(pod("pending", nodeName=name_of(manual))), statuses)
    running = kube.eventually(kube.create(pod("running", nodeName=name_of(ready)))).has(RUNNING)
    running = kube.patch_status(running, statuses | {"conditions": [{"type": "Ready", "status": "False"}]})
    kube.eventually(kube.create(pod("witness", nodeName=name_of(ready)))).has(RUNNING)
    assert [kube.get(each)["status"] for each in (pending, running)] == [pending["status"], running["status"]]


def test_a_disconnected_node_does_nothing_until_it_is_back(kube):
    [node], [other] = kube.nodes.create(), kube.nodes.create()
    ready, unready, deleted = (kube.pods.ready(kube.create(pod(name, nodeName=name_of(node)))) for name in "abc")
    kube.pods.unready(unready)
    assert condition(kube.nodes.disconnect(node), "Ready")["status"] == "Unknown"
    assert condition(kube.get(ready), "Ready")["status"] == "False"
    kube.delete(deleted)
    late = kube.create(pod("late", nodeName=name_of(node)))
    with kube.always(deleted).exists(), kube.never(late).has(RUNNING):
        kube.eventually(kube.create(pod("witness", nodeName=name_of(other)))).has(RUNNING)
    with kube.never(unready).has(READY):
        assert len(kube.nodes.reconnect(node)["spec"]["taints"]) == 1
        kube.eventually(kube.select("Pod").where(READY)).count(3)
        kube.eventually(deleted).gone()


@pytest.mark.parametrize("verb", ["drain", "disconnect"])
def test_a_shared_node_is_disturbed_only_by_a_serial_spec(kube, verb):
    with pytest.raises(BadInput, match="serial"):
        getattr(kube.nodes, verb)(kube.get("Node", "worker-1"))


@pytest.mark.parametrize(("nodes", "grace", "seconds"), [(3, 40, 10), (3, 3600, 10), (1000, 40, 20), (1000, 3600, 100)])
def test_many_nodes_beat_less_often_and_still_within_the_clusters_grace(nodes, grace, seconds):
    assert between_beats(nodes, grace) == seconds
