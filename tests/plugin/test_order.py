"""Selection, order and isolation."""

import json

import pytest

SERIAL = """
    import json, pathlib, time, pytest

    def work(kube, request):
        began = time.monotonic()
        kube.quiet(0.3)
        pathlib.Path(f"{request.node.name}.json").write_text(json.dumps([began, time.monotonic()]))

    @pytest.mark.parametrize("n", range(6))
    def test_shared(kube, request, n):
        work(kube, request)

    @pytest.mark.serial
    @pytest.mark.parametrize("n", range(3))
    def test_alone(kube, request, n):
        work(kube, request)
"""
NAMES = """
    import pytest
    from kubeproof import conformance

    @pytest.mark.parametrize("n", range(6))
    @conformance("X-1", feature="names", requirement="Names MUST replay.")
    def test_names(kube, n):
        with open("order", "a") as order:
            print(n, kube.name(), file=order)

    @conformance("X-10", feature="other")
    def test_other_thing(kube):
        '''It MUST have a namespace.'''
        assert kube.namespace.startswith("x-10-")
"""


@pytest.mark.nightly
def test_a_serial_spec_runs_alone_under_xdist(warm_project):
    warm_project.write("test_it.py", SERIAL)
    warm_project.run("test_it.py", "-n3").expect(0, "9 passed")
    spans = {path.stem: json.loads(path.read_text()) for path in warm_project.folder.glob("*.json")}
    overlaps = [(a, b) for a in spans for b in spans if a != b and spans[a][0] <= spans[b][0] < spans[a][1]]
    assert len(spans) == 9
    assert [pair for pair in overlaps if "alone" in "".join(pair)] == []


@pytest.mark.nightly
def test_a_seed_replays_the_order_and_the_names(warm_project):
    warm_project.write("test_it.py", NAMES)

    def order(*options):
        warm_project.run("test_it.py", *options).expect(0)
        lines = (warm_project.folder / "order").read_text().splitlines()
        (warm_project.folder / "order").unlink()
        return lines

    first, other = order("--seed=1"), order("--seed=2")
    assert [line[0] for line in first] != [line[0] for line in other]
    assert not set(first) & set(other)
    assert order("--seed=1", "--focus=^X-1$", r"--skip=\[3\]") == [line for line in first if line[0] != "3"]
    assert "X-10" not in warm_project.specs


def test_focus_also_matches_names(warm_project):
    warm_project.write("test_it.py", NAMES)
    warm_project.run("test_it.py", "--focus=other_thing").expect(0, "PASSED  X-10 other thing")
    [spec] = warm_project.results.specs
    assert (spec.id, spec.level, spec.requirement) == ("X-10", "core", "It MUST have a namespace.")
