import time

from kubeproof.api import Client, Connection, reference

ROUNDS = 1000


def test_proxy(kube, record_property):
    folder = kube._context.reservation.facts.kubeconfig.parent
    proxied, direct = (Client(Connection(folder / name)) for name in ("operator/kubeconfig", "upstream-kubeconfig"))
    role = {"kind": "ClusterRole", "name": "cluster-admin"}
    account = {"kind": "ServiceAccount", "namespace": "kubeproof-system", "name": "kubeproof-operator"}
    kube.create(
        reference("rbac.authorization.k8s.io/v1", "RoleBinding", "all") | {"roleRef": role, "subjects": [account]}
    )
    spec = {"schedulerName": "none", "containers": [{"name": "main", "image": kube.workload_image}]}
    pods = [kube.create(reference("v1", "Pod", f"pod-{number}") | {"spec": spec}) for number in range(20)]
    requests = {
        "get a pod": lambda client: client.get(pods[0]),
        "list 20 pods": lambda client: client.list("v1/Pod", kube.namespace),
        "patch a pod": lambda client: client.patch(pods[0], {"metadata": {"labels": {"n": str(time.time_ns())}}}),
    }
    for name, request in requests.items():
        taken = {proxied: [], direct: []}
        for number in range(ROUNDS):
            for client in (proxied, direct)[:: -1 if number % 2 else 1]:
                began = time.perf_counter()
                request(client)
                taken[client].append((time.perf_counter() - began) * 1000)
        record_property(name, [with_it - without for with_it, without in zip(*taken.values(), strict=True)])
