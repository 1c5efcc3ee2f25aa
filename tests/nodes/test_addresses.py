from ipaddress import IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.errors import ClusterError
from kubeproof.nodes.addresses import Allocator
from kubeproof.nodes.images import is_well_formed

NETWORK = IPv4Network("198.18.0.0/28")


@given(owner=st.text(), used=st.sets(st.sampled_from([*map(str, NETWORK)])))
def test_every_free_address_is_given_once_and_then_there_is_an_error(owner, used):
    allocator, free = Allocator(NETWORK, owner, used.__contains__), {*map(str, NETWORK)} - used - {"198.18.0.0"}
    taken = [allocator.take() for _ in free]
    assert sorted(taken) == sorted(free)
    used.update(taken)
    with pytest.raises(ClusterError, match="in use"):
        allocator.take()


@pytest.mark.parametrize(
    "image", ["x", "a/b-c__d.e:V_1", "Registry.example:5000/a/b", "[::1]:5000/a", f"a:1@sha256:{'0' * 64}"]
)
def test_well_formed_images(image):
    assert is_well_formed(image)


@pytest.mark.parametrize("image", ["App", "a:", ":1", "a/:1", "a//b", "a:1:2", "${IMAGE}", "a@sha256:0", "https://a/b"])
def test_malformed_images(image):
    assert not is_well_formed(image)
