"""What the proxy adds to a request: kubeproof run hack/bench_proxy.py --target bundled -- -s"""

import time
from statistics import median, quantiles

from kubeproof.api import Client, Connection, reference

ROUNDS = 1000
LIMIT_MS = 2


def test_the_proxy_adds_little(kube):
    """The same requests under the operator's account, in turn through the run's proxy and past it."""
    folder = kube.kubeconfig.parent
    proxied, direct = (Client(Connection(folder / name)) for name in ("operator/kubeconfig", "upstream-kubeconfig"))
    spec = {"schedulerName": "none", "containers": [{"name": "main", "image": kube.workload_image}]}
    pods = [kube.create(reference("v1", "Pod", f"pod-{number}") | {"spec": spec}) for number in range(20)]
    requests = {
        "get a pod": lambda client: client.get(pods[0]),
        "list 20 pods": lambda client: client.list("v1/Pod", kube.namespace),
        "patch a pod": lambda client: client.patch(pods[0], {"metadata": {"labels": {"n": str(time.time_ns())}}}),
    }
    medians = []
    for name, request in requests.items():
        taken = {proxied: [], direct: []}
        for number in range(ROUNDS):
            for client in (proxied, direct)[:: -1 if number % 2 else 1]:
                began = time.perf_counter()
                request(client)
                taken[client].append((time.perf_counter() - began) * 1000)
        added = [with_it - without for with_it, without in zip(*taken.values(), strict=True)]
        medians.append(median(added))
        print(
            f"\n{name}: {median(taken[direct]):.2f} ms directly; the proxy adds {median(added):.2f} ms at the median "
            f"and {quantiles(added, n=10)[-1]:.2f} ms at the 90th percentile"
        )
    assert max(medians) <= LIMIT_MS
