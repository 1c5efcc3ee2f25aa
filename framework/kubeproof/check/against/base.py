"""The base's own cluster: what it installs, and the trials that it is given."""

import contextlib
import math
import threading
from dataclasses import replace
from typing import TypeAlias

from kubeproof import labels
from kubeproof.api import Client, Object, dig
from kubeproof.check import samples
from kubeproof.check.against import definitions, rights
from kubeproof.check.against.comparison import SHARED, Comparison
from kubeproof.check.coordinator import Coordinator
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.workload import Workload
from kubeproof.check.planning import Plan
from kubeproof.check.rule import Need, Subject
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Sample
from kubeproof.check.triage import Bug
from kubeproof.errors import KubeproofError
from kubeproof.targets.rights import RBAC
from kubeproof_reports.results import Against, Change

Learnt: TypeAlias = tuple[Environment, list[Subject]]


def as_the_base_takes(client: Client, given: list[Sample], seconds: float) -> list[Sample]:
    """Without the fields and kinds that only the new build has."""
    samples.await_kinds(client, [given[0].manifest], seconds)
    taken = []
    for sample in given:
        with contextlib.suppress(KubeproofError):
            schema = samples.schema_of(client, sample.manifest)
            beside = [obj for obj in sample.beside if client.resource(obj)]
            spec = definitions.known_to(dig(schema, "properties", "spec", default={}), sample.manifest.get("spec"))
            taken.append(Sample(sample.file, sample.manifest | ({"spec": spec} if spec else {}), (*beside,)))
    return taken


def between_installs(base: Environment, new: Environment) -> tuple[list[Change], list[Change]]:
    """What differs in their CRDs, and in their rights."""
    return (
        [*definitions.changes_of(_definitions_in(base.client), _definitions_in(new.client))],
        [*rights.changes_of(_rights_in(base.client), _rights_in(new.client))],
    )


class Base:
    def __init__(self, environment: Environment, own: list[Subject], new: Environment, subjects: list[Subject]) -> None:
        """`own` and `subjects` are what the samples come to on the base and on the new build."""
        self._environment, self._own = environment, own
        earlier = {each.sample.file: each for each in own}
        self.subjects = [replace(each, earlier=earlier.get(each.sample.file)) for each in subjects]
        for subject in self.subjects:
            if base := subject.earlier:
                schemas = (samples.schema_of(x.client, subject.sample.manifest) for x in (environment, new))
                subject.survey.changed = base.survey.changed = definitions.changed_fields(*schemas)
        self.comparison = Comparison(self.subjects)
        self._definitions, self._rights = between_installs(environment, new)
        self._coordinator: Coordinator | None = None

    def start(self, rules: list[str], budget: float) -> None:
        if not self._own:
            return
        plan, dialect = Plan([], self._own), self._own[0].dialect
        self._coordinator = Coordinator(rules, plan, dialect, budget, math.inf, 1, self.comparison.base)
        for each in self._own:
            self._environment.prepare_for(each.sample, each.baseline)
        self._coordinator.add_environment(Workload(self._environment, [each.baseline for each in self._own]))
        threading.Thread(target=self._coordinator.run, args=([], lambda _: None), name="base", daemon=True).start()

    @property
    def error(self) -> Exception | None:
        return self._coordinator.error if self._coordinator else None

    def outcome(self, name: str, bugs: list[Bug]) -> Against:
        compared, doubtful = self.comparison.counts()
        of_upgrades = [each for each in bugs if Need.PREVIOUS in RULES[each.rule].needs]
        return Against(
            base=name,
            new=[each.id for each in bugs if not (each.doubt or each.accepted)],
            shared=[each.id for each in bugs if each.doubt == SHARED],
            gone=self.comparison.gone(),
            children=[*self.comparison.changes()],
            upgrade=[*map(_effect, of_upgrades)],
            definitions=self._definitions,
            rights=self._rights,
            compared=compared,
            doubtful=doubtful,
        )


def _effect(bug: Bug) -> Change:
    violation, others = bug.violation, [each.partition(" ")[2] for each in bug.instances[1:]]
    subject = f"{', '.join([violation.instance, *others])}: {violation.title}" + " (seen once)" * bool(bug.doubt)
    return Change(subject=subject, removed=violation.wanted.splitlines(), added=violation.seen.splitlines())


def _definitions_in(client: Client) -> list[Object]:
    return client.list("apiextensions.k8s.io/v1/CustomResourceDefinition")


def _rights_in(client: Client) -> set[rights.Right]:
    roles = [obj for kind in ("ClusterRole", "Role") for obj in client.list(f"{RBAC}/{kind}")]
    kinds = ("ClusterRoleBinding", "RoleBinding")
    return rights.rights_of([obj for kind in kinds for obj in client.list(f"{RBAC}/{kind}", labels=labels.RUN)], roles)
