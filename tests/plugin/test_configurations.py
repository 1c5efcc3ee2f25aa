"""Specs that name an operator configuration."""

import pytest

OPERATOR = """
    import signal, sys
    with open("starts", "a") as starts:
        print(*sys.argv[1:] or ["default"], file=starts)
    print("up", flush=True)
    signal.pause()
"""
TARGET = """
    version: 1
    implementation: {name: configurable}
    run:
      process: {command: ["${python}", operator_.py], ready: {log: up}}
      installed: {configuration: blue}
    configurations:
      blue: {args: [blue]}
      red: {args: [red, "${seconds.3}"]}
"""
# Written in an order that would switch at every spec. The pauses between specs are where a worker of the old group
# holds no place in the pool.
MIXED = """
    import os, pathlib, time, pytest

    @pytest.fixture(autouse=True)
    def slow_to_ask(worker_id):
        time.sleep(0.3 if worker_id == "gw0" else 0)

    def case(name, *marks):
        named = [] if name == "default" else [pytest.mark.operator_configuration(name)]
        return pytest.param(name, marks=[*named, *marks])

    CASES = [case(name) for name in ["default", "blue"] * 6 + ["red"] * 3]
    CASES += [case("blue", pytest.mark.serial), case("default", pytest.mark.skip)]

    def test_without_a_cluster():
        assert "PYTEST_XDIST_WORKER" in os.environ

    @pytest.mark.parametrize("name", CASES)
    def test_it(kube, name, worker_id):
        assert pathlib.Path("starts").read_text().splitlines()[-1].split()[0] == name
        with open(f"{name}.workers", "a") as workers:
            print(worker_id, file=workers)
"""
CRASHING = """
    import os, pytest

    @pytest.mark.parametrize("n", range(3))
    def test_first_group(kube, n):
        if n == 0:
            os._exit(1)

    @pytest.mark.operator_configuration("blue")
    @pytest.mark.parametrize("n", range(3))
    def test_second_group(kube, n):
        assert kube.namespace
"""
NAMED = """
    import pytest

    def test_any(kube):
        assert kube.namespace

    @pytest.mark.operator_configuration("blue")
    def test_blue(kube):
        assert kube.namespace

    @pytest.mark.operator_configuration("red")
    def test_red(kube):
        assert kube.namespace

    @pytest.mark.operator_configuration("red", "blue")
    def test_red_or_blue(kube):
        assert kube.namespace
"""


@pytest.fixture
def vendor(warm_project):
    warm_project.write("operator_.py", OPERATOR)
    warm_project.write("target.yaml", TARGET)
    return warm_project


def lines(project, name):
    return (project.folder / name).read_text().splitlines()


@pytest.mark.nightly
def test_under_xdist_each_configuration_starts_once_and_a_small_group_is_spread(vendor):
    vendor.write("test_it.py", MIXED)
    vendor.run("test_it.py", "--target=target.yaml", "-n3", "--timeout-scale=1.5").expect(0, "17 passed")
    assert sorted(lines(vendor, "starts")) == ["blue", "default", "red 5"]
    assert sorted(lines(vendor, "red.workers")) == ["gw0", "gw1", "gw2"]


@pytest.mark.nightly
def test_plain_pytest_also_starts_each_configuration_once(vendor):
    vendor.write("test_it.py", MIXED)
    vendor.pytest("--kube-target=target.yaml", "-n2").expect(0, "17 passed")
    assert sorted(lines(vendor, "starts")) == ["blue", "default", "red 3"]


@pytest.mark.nightly
def test_a_worker_that_crashes_holds_up_no_later_group(vendor):
    vendor.write("test_it.py", CRASHING)
    vendor.run("test_it.py", "--target=target.yaml", "-n2")
    assert [name for name, outcome in vendor.outcomes.items() if outcome != "passed"] == ["test_first_group[0]"]
    assert len(vendor.outcomes) == 6


def test_a_session_fixture_that_fails_at_the_end_fails_the_run(vendor):
    fixture = "import pytest\n@pytest.fixture(scope='session', autouse=True)\ndef it():\n yield\n assert not 'sound'"
    vendor.write("conftest.py", fixture)
    vendor.write("test_it.py", NAMED)
    vendor.run("test_it.py", "--target=target.yaml", "-n1").expect(3, "not 'sound'")


@pytest.mark.nightly
def test_an_installed_operator_skips_what_is_not_in_force(vendor):
    vendor.write("test_it.py", NAMED)
    vendor.run("test_it.py", "--target=target.yaml", "--run-as=installed").expect(0, "3 passed")
    assert vendor.outcomes["test_red"] == "skipped"
    assert vendor.specs["test_red"].reason == "it needs the operator configuration red, and blue is in force"


def test_a_configuration_that_the_target_lacks_is_named(vendor):
    vendor.write("test_it.py", NAMED.replace('("red")', '("green")'))
    finished = vendor.run("test_it.py", "--target=target.yaml", "--focus=test_red$")
    assert finished.status not in (0, 1)
    assert "needs the operator configuration green" in finished.output
    assert "has default, blue, red" in finished.output
