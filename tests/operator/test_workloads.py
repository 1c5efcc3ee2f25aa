import pytest

from kubeproof.errors import KubeproofError
from kubeproof_operator.workloads import choose

KNOWN = ["A", "B", "C"]


@pytest.mark.parametrize(
    ("text", "served", "chosen"),
    [("auto", "AC", "AC"), ("*", "ABC", "ABC"), ("C, A", "ABC", "AC"), ("*,-B", "AC", "AC"), ("-A", "AB", "B")],
)
def test_choosing(text, served, chosen):
    assert choose(text, KNOWN, served.__contains__) == list(chosen)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a", "unknown name 'a'"), ("-D", "unknown name '-D'"), ("*", "does not serve B, C"), ("-A", "nothing to run")],
)
def test_refusing(text, message):
    with pytest.raises(KubeproofError, match=message):
        choose(text, KNOWN, "A".__contains__)
