"""What the samples come to on one build, and which of its workloads is the operator."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from kubeproof.api import Object
from kubeproof.check import samples
from kubeproof.check.dialect import Dialect
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.learning import NeedsToBeAlone, SampleFails
from kubeproof.check.execution.operand_choice import OperandChoice
from kubeproof.check.execution.operator_choice import acting_operator, why_of_another
from kubeproof.check.generation.edits import Edits
from kubeproof.check.generation.survey import Survey
from kubeproof.check.generation.values import Values
from kubeproof.check.members import members_of
from kubeproof.check.rule import Subject
from kubeproof.check.scenario import Sample
from kubeproof.check.tally import NO_TIME
from kubeproof.check.trace import Baseline
from kubeproof.errors import BadTarget
from kubeproof.settings import Settings

_LEARNT_AT_ONCE = 8
_DRY_RUN_SHARE = 0.15  # Of the budget.


class Voice(NamedTuple):
    say: Callable[[str], None]
    announce: Callable[[str], None]
    """What the results keep too."""


class Learner:
    def __init__(
        self, seed: int, settings: Settings, dialect: Dialect, voice: Voice, deadline: Callable[[], float]
    ) -> None:
        self.not_up: dict[str, str] = {}
        """By sample, why."""
        self.runs_operands = False
        self._seed = seed
        self._settings = settings
        self._dialect = dialect
        self._voice = voice
        self._deadline = deadline
        self._dry_run_seconds = 0.0

    def learn(self, environment: Environment, given: list[Sample], examples: list[Object]) -> list[Subject]:
        """All at once, and then one by one those that cannot be told apart in that way."""
        began, choice = time.time(), OperandChoice(environment, self._dialect, self._voice.announce)

        def attempt(sample: Sample, is_alone: bool) -> Baseline | None:
            if time.time() > (began + self._deadline()) / 2 and sample is not given[0]:  # The rest is for the rules.
                return None
            try:
                baseline = choice.baseline_of(sample, is_alone=is_alone)
            except NeedsToBeAlone:
                return None
            if baseline.has_real_pods and not baseline.why_not_up and (count := len(members_of(baseline.second))):
                self._voice.say(f"{sample.file} is up, with {count} of its pods ready")
            self.runs_operands |= baseline.has_real_pods and environment.operands.are_local
            return baseline

        for sample in given:
            environment.prepare_for(sample, None)
        with ThreadPoolExecutor(_LEARNT_AT_ONCE) as threads:
            try:
                learnt = [*threads.map(lambda each: attempt(each, False) if given[1:] else None, given)]
            except BaseException as error:
                if not (self._dialect.against and isinstance(error, SampleFails)):  # The base must go on, to tell.
                    environment.shared.stopping.set()
                raise
        subjects: list[Subject] = []
        for sample, known in zip(given, learnt, strict=True):
            if environment.is_disturbed:
                environment.recover()
            baseline = known or attempt(sample, True)
            if why := baseline.why_not_up if baseline else f"it was not tried, as {NO_TIME}":
                self.not_up[sample.file] = why
                self._voice.say(f"{sample.file} is not up: {why}")
            if baseline:
                survey = self._survey(environment, sample, baseline, [*(each.manifest for each in given), *examples])
                facts = (self._dialect, str(self._seed), environment.can, not subjects)
                subjects.append(Subject(sample, baseline, survey, *facts))
        if environment.is_disturbed:  # At a deletion, which its own rules will judge.
            environment.recover()
        return self._of_the_operator(environment, subjects)

    def _of_the_operator(self, environment: Environment, subjects: list[Subject]) -> list[Subject]:
        """Settles which workload that is, and leaves out the samples of any other."""
        controller = acting_operator(environment.operator, [each.baseline for each in subjects])
        others = {x.sample.file: why for x in subjects if (why := why_of_another(controller, x.baseline))}
        if others and len(others) == len(subjects):
            raise BadTarget("; ".join(f"{file} cannot be judged, as {why}" for file, why in others.items()))
        if environment.operator.alternatives and not any(each.baseline.writers for each in subjects):
            raise BadTarget("no workload wrote anything for a sample, so name the operator's with --operator")
        for file, why in others.items():
            self.not_up[file] = f"it was not tried, as {why}"
            self._voice.say(f"{file} is not tried, as {why}")
        kept = [each for each in subjects if each.sample.file not in others]
        if controller and controller != environment.operator.controller:
            environment.prepare_for(kept[0].sample, kept[0].baseline)
            environment.switch_operator(controller)
        if why := environment.operator.why_chosen:
            self._voice.announce(f"the operator is {controller}, as {why}")
        elif controller:
            self._voice.say(f"the operator is {controller}")
        return [replace(each, is_first=each is kept[0]) for each in kept] if others else kept

    def _survey(self, environment: Environment, sample: Sample, baseline: Baseline, examples: list[Object]) -> Survey:
        identity, facts = itemgetter("apiVersion", "kind"), environment.facts
        alike = [obj for obj in examples if "apiVersion" in obj and identity(obj) == identity(sample.manifest)]
        values = Values(self._settings.workload_image, alike, facts.cluster == "local" and not facts.is_shared)
        schema = samples.schema_of(environment.client, sample.manifest)
        edits = Edits(sample.manifest, schema, values, self._dialect.values)

        def dry_run(manifest: Object) -> str | None:
            """A slow webhook must not use the budget up. What is not asked here, a scenario finds out."""
            if (
                self._dry_run_seconds > _DRY_RUN_SHARE * self._dialect.seconds(runs_operands=self.runs_operands)
                and not self._dialect.only
            ):
                return None
            began, refusal = time.time(), environment.dry_run(sample, baseline, manifest)
            self._dry_run_seconds += time.time() - began
            return refusal

        return Survey(edits, self._dialect, dry_run, str(self._seed), shard_of(self._settings))


def shard_of(settings: Settings) -> tuple[int, int]:
    index, _, count = (settings.shard or "1/1").partition("/")
    return int(index), int(count)
