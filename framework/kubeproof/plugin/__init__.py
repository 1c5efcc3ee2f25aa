"""The pytest plugin. Every pytest session loads this module, so the rest is imported only once a test needs it."""

import gc
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from kubeproof.plugin import hookspecs
from kubeproof.plugin.run import RUN, SHARD, Run, is_rule, is_worker, uses_kube, uses_pool_scheduler
from kubeproof.settings import Settings
from kubeproof.system.imports import lasting_objects
from kubeproof.system.platform import UNSUPPORTED

if TYPE_CHECKING:
    from kubeproof.kube.kube import Kube
    from kubeproof.plugin.running.worker import Worker

_MARKERS = (
    "conformance(id, feature, level=None, requirement=None): a conformance spec",
    "serial: no other spec uses its cluster and operator while this one does",
    "slow: it waits for seconds, so a shuffled run starts it in the first half",
    "open_ended: it goes on for as long as there is time, so a shuffled run starts it last",
    "real_containers: skip this spec where the nodes are all simulated",
    "operator_configuration(name, *others): run against this configuration from the target file, or another in force",
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    Settings.declare(parser.getgroup("kubeproof").addoption, prefix="kube-")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    run = config.stash[RUN] = Run.of(config)
    if UNSUPPORTED and run.settings != Settings():
        raise pytest.UsageError(UNSUPPORTED)
    if not is_worker(config):
        from kubeproof.plugin.controller import Controller

        config.pluginmanager.register(Controller(config, run), "kubeproof-controller")


def pytest_unconfigure(config: pytest.Config) -> None:
    if RUN in config.stash and config.stash[RUN].settings.out:
        gc.freeze()  # Or pytest and then Python spend a second collecting garbage in a process that is about to end.


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["kubeproof"] = node.config.stash[RUN].for_workers()
    node.workerinput["kubeproof-scheduled"] = uses_pool_scheduler(node.config)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    node.config.stash[RUN].shard.update(getattr(node, "workeroutput", {}).get(SHARD, {}))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> object:
    if not uses_pool_scheduler(config):
        return None
    from kubeproof.plugin.distribution.scheduler import PoolScheduling

    return PoolScheduling(config, log, config.pluginmanager.get_plugin("kubeproof-campaign"))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    yield
    settings = config.stash[RUN].settings
    is_asked = settings.out or settings.focus or settings.skip or settings.shard or settings.repeat > 1
    if not UNSUPPORTED and (is_asked or any(uses_kube(item) or is_rule(item) for item in items)):
        with lasting_objects():
            from kubeproof.plugin.running.worker import Worker

        config.pluginmanager.register(Worker(config, items), "kubeproof-worker")


def pytest_itemcollected(item: pytest.Item) -> None:
    """Not sooner, as parametrizing a test drops the fixtures that it does not ask for."""
    names = getattr(item, "fixturenames", [])
    if "module_kube" in names and "kube" not in names:
        names.append("kube")  # It is what concludes a spec's checks, and explains its failure.


@pytest.fixture
def kube(request: pytest.FixtureRequest) -> Iterator["Kube"]:
    """A fresh namespace on a real control plane, with the means to create objects and to check what follows."""
    __tracebackhide__ = True
    yield from _worker(request).provide_kube(request.node)


@pytest.fixture(scope="module")
def module_kube(request: pytest.FixtureRequest) -> Iterator["Kube"]:
    """As `kube`, for objects that the tests of a module share. They are removed after the last of those."""
    __tracebackhide__ = True
    yield from _worker(request).fixtures.module_kube(request.node)


@pytest.fixture
def judge_rule(request: pytest.FixtureRequest) -> Callable[[], None]:
    """Internal. Ends the spec as the engine of `check` has judged the rule with its id."""
    return partial(_worker(request).judge_rule, request.node)


@pytest.fixture
def replay_finding(request: pytest.FixtureRequest) -> Callable[[object], None]:
    """Runs the scenario of a finding of `kubeproof check` on the target, and fails if its rule is still broken."""
    return partial(_worker(request).replay_finding, request.node)


def _worker(request: pytest.FixtureRequest) -> "Worker":
    if UNSUPPORTED:
        pytest.fail(UNSUPPORTED, pytrace=False)
    from kubeproof.plugin.running.worker import Worker

    plugins = request.config.pluginmanager
    if not plugins.has_plugin("kubeproof-worker"):  # Asked for by name while the test runs.
        plugins.register(Worker(request.config, list(request.session.items)), "kubeproof-worker")
    worker = plugins.get_plugin("kubeproof-worker")
    assert isinstance(worker, Worker)
    return worker
