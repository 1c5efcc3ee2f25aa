import inspect
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from kubeproof import BadTarget, Kube
from kubeproof_e2e.operator import learning, samples
from kubeproof_e2e.operator.baseline import Baseline
from kubeproof_e2e.operator.budget import Budget
from kubeproof_e2e.operator.kinds import Kinds
from kubeproof_e2e.operator.tester import RuleTester
from kubeproof_e2e.operator.workbench import Workbench


@pytest.fixture
def shared_folder(kube: Kube) -> Path:
    """One for all the run's workers. What is learnt of a sample has its secrets, so it is in the private folder."""
    folder = kube._context.run_folder / f"operator-rules-{kube._context.run}"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def rule(request: pytest.FixtureRequest, kube: Kube, shared_folder: Path) -> Iterator[RuleTester]:
    marker = request.node.get_closest_marker("conformance")
    requirement, _, why = (
        " ".join(part.split()) for part in (inspect.getdoc(request.function) or "").partition("\n\n")
    )
    budget = None
    if request.node.get_closest_marker("open_ended"):
        rules = sum(bool(item.get_closest_marker("open_ended")) for item in request.session.items)
        budget = Budget(shared_folder, marker.args[0], rules, psutil.Process().create_time() + kube.dialect.budget)
    with kube.operator.exits() as exits:
        bench = Workbench(kube, kinds := Kinds(kube), exits)
        loaded = [samples.load(kube, kinds, file) for file in samples.files_in(kube.dialect.samples)]
        assert kube._context.findings
        kube._context.findings.keep_readable([[each.manifest, *each.beside] for each in loaded])
        # Each rule starts with another sample, so that the workers learn different ones at once.
        start = int(marker.args[0][-2:]) % len(loaded)
        for number in (*range(start, len(loaded)), *range(start)):
            sample = loaded[number]
            baseline = _once(shared_folder / f"baseline-{number}", lambda: learning.learn(bench, sample))  # noqa: B023
            learning.prepare(bench, sample, baseline)
        bench.baselines = {sample: bench.baselines[sample] for sample in loaded}
        yield RuleTester(bench, marker.args[0], requirement, why, budget)
        bench.recorder.stop()
    if budget:
        budget.end()


def pytest_kubeproof_exercised(suite: str) -> set[str]:
    """No rule begins before the operator was seen to act on each sample, even where its requests cannot be seen."""
    return {"operator"} if suite == "operator" else set()


def _once(file: Path, learn: Callable[[], Baseline]) -> Baseline:
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            try:
                file.write_bytes(pickle.dumps(learn()))
            except BadTarget as error:
                file.write_bytes(pickle.dumps(error))
    learnt: Baseline | BadTarget = pickle.loads(file.read_bytes())
    if isinstance(learnt, BadTarget):
        raise learnt
    return learnt
