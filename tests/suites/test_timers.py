"""`timeout=` and `quiet` scale what they are given, so the suites must not give them what is scaled already."""

import ast
from pathlib import Path

import pytest

import kubeproof_e2e
from kubeproof.timeouts import Timeouts

SOURCES = list(Path(kubeproof_e2e.__path__[0]).rglob("*.py"))


@pytest.mark.parametrize(("scale", "waited"), [(0.5, 6 + 2), (1, 6 + 4), (3, 6 + 12)])
def test_a_wait_for_a_timer_lasts_the_timer_and_one_scaled_reaction(kube, monkeypatch, scale, waited):
    monkeypatch.setattr(kube, "seconds", Timeouts(scale, {"reaction": 4}).seconds)
    assert kube.seconds(kube.reaction_after(6)) == pytest.approx(waited)


def passed_on_scaled(source):
    """The lines on which a result of `seconds` is an argument, other than to become a timer or be unscaled."""

    def visit(node, receiver):
        if isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if called == "seconds" and receiver not in (None, "ceil", "unscaled"):
                yield node.lineno
            receiver = called
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "timeout":
            receiver = "timeout"
        for child in ast.iter_child_nodes(node):
            yield from visit(child, receiver)

    return list(visit(ast.parse(source), None))


@pytest.mark.parametrize(
    "line",
    [
        'kube.eventually(job, timeout=3 + kube.seconds("reaction")).gone()',
        'jobs.fails(job, 2 + kube.seconds("reaction"))',
        "kube.quiet(kube.seconds(2))",
        'timeout = 2 * self._kube.seconds("reaction")',
    ],
)
def test_scaling_twice_is_found(line):
    assert passed_on_scaled(line) == [1]


def test_no_spec_or_tester_scales_twice():
    assert len(SOURCES) > 30
    assert [f"{file}:{line}" for file in SOURCES for line in passed_on_scaled(file.read_text())] == []
