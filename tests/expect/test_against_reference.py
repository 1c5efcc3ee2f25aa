"""Random histories on a real server, judged both by kubeproof and by tests/expect/reference.py.

KUBEPROOF_HISTORIES sets how many.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, replace

from kubeproof.api import dig, reference, uid_of
from kubeproof.expect.failure import ExpectationFailed
from tests.expect.reference import Record, Widget
from tests.samples import config_map, definition

HISTORIES = int(os.environ.get("KUBEPROOF_HISTORIES", 12))
STEPS = 40
READY = {"type": "Ready", "status": "True"}
SUBSETS = {
    "any": {"kind": "Widget"},
    "red": {"spec": {"colour": "red"}},
    "ready": {"status": {"conditions": [READY]}},
    "no status": {"status": None},
}
PREDICATES = {
    "any": lambda obj: obj["metadata"],
    "red": lambda obj: obj["spec"]["colour"] == "red" or None,
    "ready": lambda obj: [each["status"] == "True" for each in dig(obj, "status", "conditions", default=[])],
    "no status": lambda obj: "status" not in obj,
}


def asserting(predicate):
    def check(obj):
        result = predicate(obj)
        assert result
        assert result != [False]

    return check


@dataclass(frozen=True)
class Subject:
    name: str | None = None
    uid: str | None = None
    only_red: bool = False

    def among(self, state):
        named = [each for name, each in state.items() if self.name in (None, name) and self.uid in (None, each.uid)]
        return [each for each in named if each.colour == "red" or not self.only_red]


@dataclass(frozen=True)
class Check:
    name: str
    filter: str
    number: int
    by_function: bool
    by_asserts: bool

    def ask(self, checks):
        given = SUBSETS[self.filter]
        if self.by_function:
            given = asserting(PREDICATES[self.filter]) if self.by_asserts else PREDICATES[self.filter]
        if self.name in ("exists", "gone"):
            return getattr(checks, self.name)()
        if self.name in ("has", "each"):
            return checks.satisfies(given) if self.by_function else getattr(checks, self.name)(given)
        return getattr(checks, self.name)(self.number, given)


class Play:
    def __init__(self, kube, client, api_version, seed):
        self.kube, self.client, self.api_version = kube, client, api_version
        self.random, self.record, self.log = random.Random(seed), Record(), [f"seed {seed}"]
        self.namespace, self.verdicts = kube.create_namespace(), Counter()
        self.widgets = kube.select(f"{api_version}/Widget", namespace=self.namespace)
        self.ever = []
        self.note = kube.create(config_map(f"note-{seed}"))

    def step(self):
        self.random.choices([self.write, self.write_elsewhere, self.eventually, self.block], [10, 1, 6, 2])[0]()

    def write(self):
        name, by_the_spec = self.random.choice("abc"), self.random.random() < 0.3
        writer, widget = self.kube if by_the_spec else self.client, self.record.states[-1].get(name)
        obj, choice = self.object(name), self.random.random()
        if widget is None:
            colour = self.random.choice(["red", "blue"])
            widget = Widget(uid_of(writer.create(obj | {"spec": {"colour": colour}})), colour)
            self.ever.append(Subject(name, widget.uid))
        elif choice < 0.25:
            writer.delete(obj)
            widget = None
        elif choice < 0.55:
            widget = replace(widget, colour="red" if widget.colour == "blue" else "blue")
            widget = replace(widget, generation=widget.generation + 1)
            writer.patch(obj, {"spec": {"colour": widget.colour}})
        else:
            widget = replace(widget, ready=not widget.ready, observed=widget.generation)
            status = {"conditions": [READY | {"status": str(widget.ready), "observedGeneration": widget.observed}]}
            self.kube.patch_status(obj, status) if by_the_spec else writer.patch(obj, {"status": status}, "status")
        self.log.append(f"{'the spec' if by_the_spec else 'another'} makes {name} {widget}")
        self.record.change(name, widget, by_the_spec=by_the_spec)

    def write_elsewhere(self):
        with self.kube.always(self.widgets).at_most(3):  # Order is not exact across kinds, so let the watch catch up.
            pass
        self.kube.patch(self.note, {"data": {"step": str(len(self.log))}})
        self.log.append("the spec writes another kind")
        self.record.write_elsewhere()

    def eventually(self):
        subject, given, check = self.question()
        self.log.append(f"eventually {subject} {check}")
        wanted = self.record.eventually(subject, check)
        try:
            found = check.ask(self.kube.eventually(given, timeout=0))
        except ExpectationFailed:
            found = None
        assert (found is None) == (wanted is None), "\n".join(self.log)
        if wanted:
            seen = {(uid_of(obj), obj["metadata"]["generation"]) for obj in ([found] if subject.name else found)}
            assert seen == {(each.uid, each.generation) for each in wanted}, "\n".join(self.log)
        self.verdicts["eventually", check.name, found is not None] += 1

    def block(self):
        subject, given, check = self.question()
        expected, from_start = self.random.random() < 0.5, self.random.random() < 0.2
        self.log.append(f"{'always' if expected else 'never'} {subject} {check}, from_start={from_start}")
        start = 0 if from_start else len(self.record.states) - 1
        if from_start and subject.uid:
            start = next(index for index, state in enumerate(self.record.states) if subject.among(state))
        verb, passed = self.kube.always if expected else self.kube.never, True
        try:
            with check.ask(verb(given, from_start=from_start)):
                for _ in range(self.random.randrange(4)):
                    self.write()
        except ExpectationFailed:
            passed = False
        assert passed == self.record.always(subject, check, expected, start), "\n".join(self.log)
        self.verdicts["block", check.name, passed] += 1

    def question(self):
        choose = self.random.choice
        subject = choose([Subject(), Subject(only_red=True), Subject(choose("abc")), choose(self.ever or [Subject()])])
        given = self.widgets.where(SUBSETS["red"]) if subject.only_red else self.widgets
        if subject.name:
            given = self.object(subject.name)
            given["metadata"] |= {"uid": subject.uid} if subject.uid else {}
        name = choose(["has", "has", "exists", "gone"] if subject.name else ["count", "at_most", "at_least", "each"])
        by_function = name != "each" and self.random.random() < 0.4
        return subject, given, Check(name, choose([*SUBSETS]), choose([0, 0, 1, 2]), by_function, choose([True, False]))

    def object(self, name):
        return reference(self.api_version, "Widget", name, self.namespace)


def test_every_check_means_what_the_reference_says(kube, client):
    group, verdicts = f"{kube.namespace}.example.com", Counter()
    # The server holds each create of a kind that is under 5 s old.
    kube.update_status(kube.create(definition("Widget", group)), backdate)
    for seed in range(HISTORIES):
        play = Play(kube, client, f"{group}/v1", seed)
        for _ in range(STEPS):
            play.step()
        verdicts += play.verdicts
    print(f"{verdicts.total()} verdicts agree")
    assert len([key for key in verdicts if key[0] == "eventually"]) == 14, "each check has both passed and failed"
    assert {key[2] for key in verdicts if key[0] == "block"} == {True, False}


def backdate(crd):
    for condition in crd["status"]["conditions"]:
        condition["lastTransitionTime"] = "2020-01-01T00:00:00Z"
