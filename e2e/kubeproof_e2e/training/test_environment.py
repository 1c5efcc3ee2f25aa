"""How replicas learn of each other."""

from collections.abc import Callable

from kubeproof import Kube, Object, conformance, name_of
from kubeproof_e2e.training import Feature
from kubeproof_e2e.training.tester import TFJOB, TrainingTester, variables


@conformance("TJ-04", feature=Feature.ENVIRONMENT)
def test_tf_config(tfjobs: TrainingTester) -> None:
    """TF_CONFIG MUST list every address in index order and name the pod's own task, in the main container only."""
    workers = 11  # As text, 10 sorts before 2.
    with_sidecar = tfjobs.role(containers=[tfjobs.container(name="sidecar"), tfjobs.container()])
    job, pods = tfjobs.launched({"Chief": with_sidecar, "PS": 1, "Worker": workers})
    cluster = {
        type_: [tfjobs.address(job, f"{type_}-{index}") for index in range(count)]
        for type_, count in (("chief", 1), ("ps", 1), ("worker", workers))
    }
    for replica, pod in pods.items():
        type_, _, index = replica.partition("-")
        config = tfjobs.tf_config(pod)
        assert config["task"] == {"type": type_, "index": int(index)}
        assert config["cluster"] == cluster
    assert "TF_CONFIG" not in variables(pods["chief-0"]["spec"]["containers"][0])


@conformance("TJ-05", feature=Feature.ENVIRONMENT)
def test_a_single_replica_is_not_distributed(tfjobs: TrainingTester) -> None:
    """An entry `worker`, in lower case and without `replicas`, MUST give one pod, which has no TF_CONFIG."""
    job = tfjobs.create({"worker": tfjobs.role(replicas=None)})
    pod = tfjobs.has_pods(job, ["worker-0"])["worker-0"]
    assert name_of(pod) == f"{name_of(job)}-worker-0"
    assert "TF_CONFIG" not in tfjobs.main_variables(pod)


@conformance("TJ-06", feature=Feature.SERVICES)
def test_the_port_comes_from_the_template(kube: Kube, jobs: TrainingTester) -> None:
    """A role's own port MUST be in its service and in the address that others get; other roles keep the default."""
    ports = [{"name": "metrics", "containerPort": 9090}, {"name": jobs.kind.port_name, "containerPort": 3333}]
    own = f"{jobs.kind.first_type.lower()}-0"
    job, pods = jobs.launched({jobs.kind.first_type: jobs.role(containers=[jobs.container(ports=ports)]), "Worker": 1})
    with kube.step("The services have each role's port"):
        for replica, service in jobs.has_services(job, pods).items():
            named = {port["name"]: port["port"] for port in service["spec"]["ports"]}
            assert named.get(jobs.kind.port_name) == (3333 if replica == own else jobs.kind.port)
    with kube.step("A worker is told of it"):
        if jobs.kind == TFJOB:
            cluster = {"ps": [jobs.address(job, own, 3333)], "worker": [jobs.address(job, "worker-0")]}
            assert jobs.tf_config(pods["worker-0"])["cluster"] == cluster
        else:
            assert jobs.main_variables(pods["worker-0"]).get("MASTER_PORT") == "3333"


@conformance("TJ-37", feature=Feature.EVALUATOR)
def test_an_evaluator(kube: Kube, tfjobs: TrainingTester) -> None:
    """An Evaluator MUST get a pod, a service and its task in TF_CONFIG, and its success MUST NOT finish the job."""
    job, pods = tfjobs.launched({"Worker": 1, "Evaluator": 1})
    tfjobs.has_services(job, pods)
    assert tfjobs.tf_config(pods["evaluator-0"])["task"] == {"type": "evaluator", "index": 0}
    with kube.step("Let it succeed"):
        kube.pods.succeed(pods["evaluator-0"])
        tfjobs.reaches(job, Evaluator={"succeeded": 1})


@conformance("TJ-35", feature=Feature.PYTORCH_ENVIRONMENT)
def test_pytorch_ranks(kube: Kube, pytorchjobs: TrainingTester) -> None:
    """Each PyTorch replica MUST get its rank, the world size and the Master's port; workers, the Master's service."""
    job, pods = pytorchjobs.launched(pytorchjobs.led(workers=2))
    master = name_of(pytorchjobs.has_services(job, pods)["master-0"])
    for rank, replica in enumerate(["master-0", "worker-0", "worker-1"]):
        wanted = {"RANK": str(rank), "WORLD_SIZE": "3", "MASTER_PORT": "23456"}
        seen = pytorchjobs.main_variables(pods[replica])
        assert {name: seen.get(name) for name in wanted} == wanted
        assert seen.get("MASTER_ADDR") in ([master] if rank else [master, "localhost"])
    with kube.step("The Master's success finishes the job"):
        pytorchjobs.complete(pods)
        pytorchjobs.succeeds(job)


@conformance("TJ-38", feature=Feature.TORCHRUN)
def test_torchrun(kube: Kube, pytorchjobs: TrainingTester) -> None:
    """Every container MUST get torchrun's variables, workers MUST wait for the Master's name, and it is optional."""
    with_sidecar = pytorchjobs.role(containers=[pytorchjobs.container(), pytorchjobs.container(name="sidecar")])
    job = pytorchjobs.create(pytorchjobs.led(workers=with_sidecar), spec={"nprocPerNode": "4"})
    pods, master = pytorchjobs.launch(job), f"{name_of(job)}-master-0"
    wanted = {"PET_NPROC_PER_NODE": "4", "PET_NNODES": "2", "PET_NODE_RANK": "1", "WORLD_SIZE": "8"}
    wanted |= {"PET_MASTER_ADDR": master, "PET_MASTER_PORT": "23456"}
    for container in pods["worker-0"]["spec"]["containers"]:
        assert {name: variables(container).get(name) for name in wanted} == wanted
    with kube.step("Only workers wait"):
        [waiter] = pods["worker-0"]["spec"]["initContainers"]
        assert master in " ".join(waiter["command"])
        assert "initContainers" not in pods["master-0"]["spec"]
    with kube.step("A job without a Master succeeds with its last worker"):
        job, pods = pytorchjobs.launched({"Worker": 2})
        assert "MASTER_ADDR" not in pytorchjobs.main_variables(pods["worker-0"])
        pytorchjobs.succeed_worker(job, pods["worker-0"])
        kube.pods.succeed(pods["worker-1"])
        pytorchjobs.succeeds(job)


def leads_only_to(pod: Object) -> Callable[[list[Object]], None]:
    def has_one_ready_endpoint(slices: list[Object]) -> None:
        endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or []]
        ready = {endpoint["targetRef"]["name"]: endpoint["conditions"]["ready"] for endpoint in endpoints}
        assert ready == {name_of(pod): True}

    return has_one_ready_endpoint


@conformance("TJ-39", feature=Feature.ADDRESSING)
def test_each_address_leads_to_its_replica(kube: Kube, tfjobs: TrainingTester) -> None:
    """Each address in TF_CONFIG MUST name a headless service whose one endpoint is that replica, and its port."""
    ports = {"Chief": 2222, "PS": 3333, "Worker": 2222}

    def role(type_: str, replicas: int) -> Object:
        container = tfjobs.container(ports=[{"name": tfjobs.kind.port_name, "containerPort": ports[type_]}])
        return tfjobs.role(replicas, containers=[container])

    job, pods = tfjobs.running({"Chief": role("Chief", 1), "PS": role("PS", 1), "Worker": role("Worker", 2)})
    services = {name_of(each): each for each in tfjobs.has_services(job, pods).values()}
    cluster = tfjobs.tf_config(pods["chief-0"])["cluster"]
    for type_, port in ports.items():
        assert len(cluster[type_.lower()]) == job["spec"][tfjobs.kind.replicas_field][type_]["replicas"]
        for index, address in enumerate(cluster[type_.lower()]):
            replica = f"{type_.lower()}-{index}"
            with kube.step(f"Follow the address of {replica}"):
                host, _, dialled = address.partition(":")
                name, _, zone = host.partition(".")
                assert name in services
                assert zone.split(".")[:2] == [kube.namespace, "svc"]
                # A headless service's name resolves to its ready endpoints, and the caller dials the pod's own port.
                assert services[name]["spec"]["clusterIP"] == "None"
                assert int(dialled) == port
                slices = kube.select("discovery.k8s.io/v1/EndpointSlice", labels={"kubernetes.io/service-name": name})
                kube.eventually(slices).satisfies(leads_only_to(pods[replica]))
