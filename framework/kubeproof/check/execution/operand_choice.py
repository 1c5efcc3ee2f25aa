"""Whether a sample's pods really run, as `--operands` and the operator's own behaviour decide."""

from collections.abc import Callable
from dataclasses import replace

from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.learning import CannotRun, NeedsOperands, NeedsToBeAlone, first_guess, learn
from kubeproof.check.scenario import Sample
from kubeproof.check.trace import Baseline

_NOT_REACHED = "An operator that runs as a process reaches no pod, so use --run-as pods"
_NO_NODES = "The nodes of this cluster run no containers"
_COULD_NOT_RUN = "Its pods could not run, so they are simulated; see the first lines"


class OperandChoice:
    def __init__(self, environment: Environment, dialect: Dialect, say: Callable[[str], None]) -> None:
        self._environment = environment
        self._dialect = dialect
        self._say = say
        self._reasons: dict[str, str] = {}
        """By sample, how the operator has shown that it needs real pods."""
        self._may_be_held_up = False

    def baseline_of(self, sample: Sample, *, is_alone: bool) -> Baseline:
        """Real pods are learnt alone, as only then is it known how much memory they take."""
        environment, wanted = self._environment, self._dialect.operands
        real, simulated = (first_guess(environment, sample, self._dialect, has_real_pods=x) for x in (True, False))

        def learnt(known: Baseline, *, may_give_up: bool = False) -> Baseline:
            if is_alone and self._may_be_held_up:  # It may wait for a simulated pod until some long timeout.
                self._may_be_held_up = False
                environment.recover()
            return learn(environment, sample, known, is_alone=is_alone, may_give_up=may_give_up)

        if not environment.operands.are_local:
            return learnt(real if environment.facts.real_containers else replace(simulated, why_simulated=_NO_NODES))
        if wanted != "real" and environment.operator.run_as != "pods":
            return learnt(replace(simulated, why_simulated=_NOT_REACHED))
        if wanted != "real" and sample.file not in self._reasons:
            try:
                return learnt(simulated, may_give_up=wanted == "auto")
            except NeedsOperands as reason:
                self._reasons[sample.file], self._may_be_held_up = str(reason), True
        if not is_alone:
            raise NeedsToBeAlone
        if why := self._reasons.get(sample.file):
            self._say(f"the pods of {sample.file} really run, as {why}. --operands simulated turns that off")
        try:
            return learnt(real)
        except CannotRun as failure:
            self._say(f"the pods of {sample.file} are simulated, as {failure}")
            self._may_be_held_up = True
            baseline = learnt(replace(simulated, why_simulated=_COULD_NOT_RUN))
            # What works only while its pods are simulated must not pass, unless the fault is ours and nobody asked.
            is_excused = failure.is_our_limit and wanted == "auto"
            return baseline if is_excused else replace(baseline, why_not_up=str(failure))
