import re

from hypothesis import given
from hypothesis import strategies as st

from kubeproof.kube.context import namespace_name, new_token

LEGAL = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")


@given(st.text() | st.sampled_from(["kube-system", "9 lives", "-", "x" * 300, "a" * 29 + " b"]))
def test_any_title_gives_a_legal_namespace_of_its_own(title):
    first, second = (namespace_name(title, new_token("abc123")) for _ in range(2))
    assert LEGAL.fullmatch(first + "-99")
    assert not first.startswith("kube-")
    assert first != second


def test_generated_names_are_legal_and_distinct(kube):
    names = [kube.name("9 Größe/" * 9) for _ in range(100)] + [kube.name(cluster_wide=True)]
    assert all(LEGAL.fullmatch(name) for name in names)
    assert len(set(names)) == len(names)
