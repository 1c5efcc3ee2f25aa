import pytest

from kubeproof import ExpectationFailed, dig, name_of
from kubeproof.errors import BadInput
from kubeproof.timeouts import Timeouts
from tests.samples import claim, mounting, placed, pod, service

RUNNING = {"status": {"phase": "Running"}}
BOUND = {"status": {"phase": "Bound"}}
HAS_ADDRESS = {"status": {"loadBalancer": {"ingress": [{}]}}}
BACKING_OFF = {"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}


@pytest.mark.parametrize("on_fake_nodes", [False, True])
def test_a_withheld_image_arrives_when_the_block_ends(kube, on_fake_nodes):
    placement = kube.nodes.create() and kube.nodes.placement if on_fake_nodes else {}
    containers = [{"name": "main", "image": kube.workload_image}]
    with kube.withhold.image(kube.workload_image):
        waiting = kube.eventually(kube.create(pod("waiting", containers=containers, **placement))).has(BACKING_OFF)
        with kube.never(waiting).has(RUNNING):
            kube.eventually(kube.create(pod("of-another-image", **placement))).has(RUNNING)
    kube.eventually(waiting).has(RUNNING)


def test_another_specs_pods_get_the_image(kube):
    with kube.withhold.image("busybox"):
        kube.eventually(kube.create(pod())).has(BACKING_OFF)
        kube.eventually(kube.create(placed(pod(kube.name(cluster_wide=True)), "default"))).has(RUNNING)


def test_a_withheld_volume_keeps_its_claim_and_its_pod_waiting(kube):
    with kube.withhold.volume("held"):
        held, free = kube.create(claim("held")), kube.create(claim("free"))
        waiting = kube.create(mounting("held", "waiting"))
        with kube.never(held).has(BOUND), kube.never(waiting).has(RUNNING):
            kube.eventually(held).satisfies(lambda fresh: "storage-provisioner" in str(fresh["metadata"]))
            kube.eventually(kube.create(mounting("free"))).has(RUNNING)
    assert kube.get(free)["status"]["phase"] == "Bound"
    kube.eventually(waiting).has(RUNNING)


def test_a_volume_expands_unless_it_is_withheld(kube):
    data = kube.create(claim("data"))
    kube.create(mounting("data"))
    volume = kube.get("PersistentVolume", kube.eventually(data).has(BOUND)["spec"]["volumeName"])
    with kube.withhold.volume(), kube.always(data).has({"status": {"capacity": {"storage": "1Gi"}}}):
        kube.patch(data, {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
        kube.eventually(data).has({"status": {"conditions": [{"type": "Resizing", "status": "True"}]}})
    kube.eventually(data).has({"status": {"capacity": {"storage": "2Gi"}, "conditions": []}})
    assert kube.get(volume)["spec"]["capacity"] == {"storage": "2Gi"}


def test_load_balancers_get_addresses_of_their_own_unless_withheld(kube):
    with kube.withhold.address("held"):
        held = kube.create(service("held"))
        with kube.never(held).has(HAS_ADDRESS):
            kube.eventually(kube.create(service("free"))).has(HAS_ADDRESS)
    kube.create(service("chosen", loadBalancerIP="192.0.2.7"))
    services = kube.eventually(kube.select("Service").where(HAS_ADDRESS)).count(3)
    addresses = {name_of(each): dig(each, "status", "loadBalancer", "ingress")[0]["ip"] for each in services}
    assert (len({*addresses.values()}), addresses["chosen"]) == (3, "192.0.2.7")


def test_withholding_what_nothing_asks_for_proves_nothing(kube):
    def misspell():
        with kube.withhold.image("bussybox"):
            kube.eventually(kube.create(pod())).has(RUNNING)
            kube._history.timeouts = Timeouts(overrides={"reaction": 0.05})

    with pytest.raises(ExpectationFailed, match="none had asked"):
        misspell()


def test_a_withholding_needs_its_with(kube):
    kube.withhold.volume()
    with pytest.raises(BadInput, match=r"withhold\.volume.*checked nothing"):
        kube._conclude()
