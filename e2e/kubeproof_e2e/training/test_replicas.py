"""A pod and a service for each index."""

from kubeproof import Kube, conformance, labels_of, name_of, owner_reference
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TrainingTester, finished, variables


@conformance("TJ-01", feature=Feature.REPLICAS)
def test_one_pod_for_each_replica(kube: Kube, jobs: TrainingTester) -> None:
    """A job MUST get exactly one pod for each type and index, with the standard name, labels and owner reference."""
    job = jobs.create({jobs.kind.first_type: 1, **jobs.led(workers=2)})
    with kube.always(jobs.pods(job), from_start=True).at_most(len(jobs.replicas(job))):
        for replica, pod in jobs.run(job).items():
            name, labels = f"{name_of(job)}-{replica}", jobs.labels(name_of(job), replica)
            kube.eventually(pod).has({"metadata": {"name": name, "labels": labels}})
            assert pod["metadata"]["ownerReferences"] == [owner_reference(job)]


@conformance("TJ-02", feature=Feature.SERVICES)
def test_a_headless_service_for_each_replica(kube: Kube, jobs: TrainingTester) -> None:
    """Each replica MUST get a headless service of its pod's name that selects that pod alone, on the default port."""
    job, pods = jobs.launched({jobs.kind.first_type: 1, **jobs.led(workers=2)})
    for replica, service in jobs.has_services(job, pods).items():
        metadata = {"name": name_of(pods[replica]), "ownerReferences": [owner_reference(job)]}
        ports = [{"name": jobs.kind.port_name, "port": jobs.kind.port}]
        spec = {"clusterIP": "None", "selector": jobs.labels(name_of(job), replica), "ports": ports}
        kube.eventually(service).has({"metadata": metadata, "spec": spec})
        selected = [each for each, pod in pods.items() if service["spec"]["selector"].items() <= labels_of(pod).items()]
        assert selected == [replica]


@conformance("TJ-03", feature=Feature.REPLICAS)
def test_the_template_is_kept(kube: Kube, jobs: TrainingTester) -> None:
    """A pod MUST keep its template's labels, annotations, variables and sidecar; the operator's labels win a clash."""
    index_key = jobs.dialect.label_keys.replica_index
    metadata = {"labels": {"team": "vision", index_key: "7"}, "annotations": {"note": "from the template"}}
    containers = [jobs.container(name="sidecar"), jobs.container(env=[{"name": "EPOCHS", "value": "3"}])]
    job = jobs.create(jobs.led(workers=jobs.role(metadata=metadata, containers=containers)))
    pod = jobs.launch(job)["worker-0"]
    kept = metadata | {"labels": {"team": "vision", index_key: "0"}}
    kube.eventually(pod).has({"metadata": kept, "spec": {"containers": containers}})
    assert "EPOCHS" not in variables(pod["spec"]["containers"][0])


@conformance("TJ-07", feature=Feature.REPLICAS)
def test_the_leader_is_labelled(jobs: TrainingTester) -> None:
    """The Chief or Master, and no other pod, MUST have the job role `master`."""
    pods = jobs.launch(jobs.create(jobs.led(workers=1)))
    roles = {replica: labels_of(pod).get(jobs.dialect.label_keys.job_role) for replica, pod in pods.items()}
    assert roles == {jobs.leader: "master", "worker-0": None}


@conformance("TJ-36", feature=Feature.WORKER_LEADER)
def test_worker_0_leads_where_there_is_no_chief(tfjobs: TrainingTester) -> None:
    """In a TFJob with no Chief or Master, worker 0 and no other pod MUST have the job role `master`."""
    pods = tfjobs.launch(tfjobs.create({"Worker": 2}))
    roles = {replica: labels_of(pod).get(tfjobs.dialect.label_keys.job_role) for replica, pod in pods.items()}
    assert roles == {"worker-0": "master", "worker-1": None}


@conformance("TJ-09", feature=Feature.REPLICAS)
def test_a_deleted_pod_is_replaced_at_its_index(kube: Kube, jobs: TrainingTester) -> None:
    """When the Pending pod at a middle index is deleted, that index MUST be refilled and the rest left alone."""
    job, pods = jobs.launched(jobs.led(workers=3))
    lost = pods.pop("worker-1")
    others = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) != "worker-1", "but worker-1")
    with jobs.keeps(others, pods.values()), kube.never(job).satisfies(finished), kube.step("Delete worker 1"):
        kube.delete(lost)
        replacement = jobs.pod_of(job, "worker-1", after=lost)
        assert name_of(replacement) == name_of(lost)
        jobs.succeed_worker(job, replacement)


@conformance("TJ-10", feature=Feature.SERVICES)
def test_a_deleted_service_comes_back(kube: Kube, jobs: TrainingTester) -> None:
    """A deleted service MUST come back, at the latest when its job is next touched."""
    job = jobs.create(jobs.led())
    service = jobs.has_services(job, [jobs.leader])[jobs.leader]
    with kube.step("Delete the service"):
        kube.delete(service)
        wanted = {"metadata": {"name": name_of(service)}, "spec": {"selector": service["spec"]["selector"]}}
        jobs.when_nudged(job, lambda timeout: kube.eventually(jobs.services(job), timeout=timeout).each(wanted))


@conformance("TJ-12", feature=Feature.REPLICAS)
def test_a_pod_out_of_range_is_deleted(kube: Kube, jobs: TrainingTester) -> None:
    """An owned pod whose index is not below `replicas` MUST be deleted, and the others left alone."""
    job, pods = jobs.launched(jobs.led(workers=1))
    in_range = jobs.pods(job).where(lambda pod: jobs.replica_of(pod) != "worker-1", "in range")
    with jobs.keeps(in_range, pods.values()), kube.step("Give a job of one worker a pod with index 1"):
        extra = jobs.create_pod(name_of(job), "worker-1", ownerReferences=[owner_reference(job)])
        kube.eventually(extra).gone()
        jobs.succeed_worker(job, pods["worker-0"])


@conformance("TJ-31", feature=Feature.DYNAMIC_WORKERS)
def test_dynamic_workers(kube: Kube, tfjobs: TrainingTester) -> None:
    """With enableDynamicWorker, scaling MUST add or remove the highest indexes only, and TF_CONFIG MUST be sparse."""
    job, pods = tfjobs.launched({"PS": 1, "Worker": 2}, spec={"enableDynamicWorker": True})
    lasting = tfjobs.pods(job).where(lambda pod: tfjobs.replica_of(pod) in ("ps-0", "worker-0"), "that are to last")
    kube.throughout(tfjobs.keeps(lasting, [pods["ps-0"], pods["worker-0"]]))
    with kube.step("Scale from 2 workers to 4"):
        job = tfjobs.scale(job, 4)
        more = tfjobs.has_pods(job, tfjobs.replicas(job))
        tfjobs.has_services(job, more)
        assert more["worker-1"]["metadata"]["uid"] == pods["worker-1"]["metadata"]["uid"]
    with kube.step("A worker knows itself and the PS, and a PS only itself"):
        server, own = tfjobs.address(job, "ps-0"), tfjobs.address(job, "worker-3")
        assert tfjobs.tf_config(more["worker-3"])["cluster"] == {"worker": {"3": own}, "ps": [server]}
        assert tfjobs.tf_config(more["ps-0"])["cluster"] == {"worker": {}, "ps": [server]}
    with kube.step("Scale to 1 worker"):
        job = tfjobs.scale(job, 1)
        tfjobs.has_services(job, tfjobs.has_pods(job, ["ps-0", "worker-0"]))
        tfjobs.run(job)


@conformance("TJ-54", feature=Feature.SCALE_DOWN)
def test_scaling_down_fails_nothing(kube: Kube, pytorchjobs: TrainingTester) -> None:
    """A running worker that is scaled away MUST NOT fail its PyTorchJob, nor count as failed once it is gone."""
    job, pods = pytorchjobs.running(pytorchjobs.led(workers=pytorchjobs.role(3, terminationGracePeriodSeconds=30)))
    # The finalizer keeps it in sight, as the time that a real process takes to stop would.
    removed = kube.patch(pods["worker-2"], {"metadata": {"finalizers": ["kubeproof.dev/hold"]}})
    with kube.never(job).satisfies(finished):
        try:
            with kube.step("Scale from 3 workers to 2; the last reports a failure as it dies"):
                pytorchjobs.scale(job, 2)
                kube.eventually(removed).has({"status": {"phase": "Failed"}})
                kube.pods.succeed(pods["worker-1"])  # Once this is counted, the failure has been seen.
                pytorchjobs.reaches(job, "Running", Worker={"active": 1, "succeeded": 1})
        finally:
            kube.patch(removed, {"metadata": {"finalizers": None}})
        with kube.step("It is gone, and is not counted"):
            kube.eventually(removed).gone()
            kube.pods.succeed(pods["worker-0"])
            pytorchjobs.reaches(job, "Running", Worker={"active": None, "succeeded": 2, "failed": None})
