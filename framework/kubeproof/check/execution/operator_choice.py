"""Checking the choice of the operator's workload against who really acts on the samples."""

from collections.abc import Sequence

from kubeproof.api import dig
from kubeproof.check.execution.environment import Environment
from kubeproof.check.scenario import Sample
from kubeproof.check.trace import Baseline
from kubeproof.faults.journal import OperatorRequest
from kubeproof.labels import RUNS_FOR_REAL
from kubeproof.supervisor.protocol import OperatorFacts
from kubeproof.targets.inference import Controller


def writers_of(environment: Environment, sample: Sample, requests: list[OperatorRequest]) -> list[tuple[str, str, str]]:
    """Whoever writes its status comes first, and then whoever writes the sample itself."""
    if not (environment.operator.why_chosen and requests):
        return []
    kind = environment.client.resource(sample.manifest)
    ranks = {(kind.group, f"{kind.plural}/status"): 0, (kind.group, kind.plural): 1}
    writes = sorted((x for x in requests if x.is_write), key=lambda each: ranks.get((each.group, each.resource), 2))
    pods = (pod for pod in environment.client.list("v1/Pod") if dig(pod, "metadata", "annotations", RUNS_FOR_REAL))
    senders = {dig(pod, "status", "podIP"): Controller.of_pod(pod) for pod in pods}
    found = dict.fromkeys(filter(None, (senders.get(each.source) for each in writes)))
    return [(each.kind, each.namespace, each.name) for each in found]


def acting_operator(operator: OperatorFacts, baselines: Sequence[Baseline]) -> Controller | None:
    """The chosen one, unless an alternative is the chief writer of the first sample that tells them apart."""
    writers = (Controller(*each) for baseline in baselines for each in baseline.writers)
    return next(
        (each for each in writers if each in (operator.controller, *operator.alternatives)), operator.controller
    )


def why_of_another(controller: Controller | None, baseline: Baseline) -> str | None:
    """Restarts and faults would strike a workload that has no part in the sample, and every rule would pass."""
    if not baseline.writers or controller in baseline.writers:
        return None
    other = Controller(*baseline.writers[0])
    return f"it is {other} that acts on it, and not {controller}. Check it with --operator {other}"
