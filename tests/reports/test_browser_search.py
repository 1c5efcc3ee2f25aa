"""Whatever a real run prints about a failure leads to that spec."""

import pytest

from kubeproof.cli import main
from kubeproof_reports import github

SPECS = {
    "test_pacing.py": """
        def test_it_keeps_its_parallelism(kube):
            seen = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pace"}, "data": {}})
            with kube.step("Count the active pods"):
                kube.eventually(seen, timeout=0.1).has({"data": {"n": "2"}})
    """,
    "test_others.py": """
        def test_it_fails_otherwise(kube):
            assert "blue" == "green"

        def test_it_passes(kube):
            assert kube.namespace
    """,
}
WANTED = ["test_pacing.py::test_it_keeps_its_parallelism"]


@pytest.fixture(scope="module")
def ran(module_project):
    for name, text in SPECS.items():
        module_project.write(name, text)
    module_project.run(*SPECS).expect(1)
    out = module_project.out
    assert main(["compare", str(out), f"--out={out / 'comparison.html'}"]) == 0
    return out, module_project.results


@pytest.mark.parametrize("name", ["report.html", "comparison.html"])
def test_a_line_from_ci_finds_its_spec(tab, ran, name):
    out, results = ran
    [spec] = [each for each in results.specs if each.id in WANTED]
    lines = [
        *(line for line in spec.message.splitlines() if len(line.split()) > 1),
        f"FAILED  {spec.id} ({spec.seconds:.1f} s)",
        f"[gw1] [ 33%] FAILED {spec.id} - {spec.message[:20]}...",
        *(each for each in github.annotations(results) if "pacing" in each),
        "test_pacing.py",
        "/home/runner/work/shop/test_pacing.py:5: in test_it_keeps_its_parallelism",
    ]
    assert len(lines) >= 9
    tab.goto((out / name).as_uri())
    tab.evaluate("document.querySelector('#every')?.setAttribute('open', '')")
    for line in lines:
        for prefix in ("", "2026-12-01T02:00:00.1234567Z "):
            tab.fill("#text", prefix + line)
            assert tab.locator("[data-suite]:not([hidden]) .name b").all_text_contents() == WANTED, line
