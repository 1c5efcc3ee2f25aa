"""Series of edits, deletions and faults. A series is a list of moves, and any of them can be left out."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kubeproof.api import Object
from kubeproof.check import scenario
from kubeproof.check.generation.cases import between, edits_named, fresh
from kubeproof.check.generation.edits import Change, Edit
from kubeproof.check.generation.references import supplies_for
from kubeproof.check.patches import merge_patch
from kubeproof.check.rule import Need, Subject
from kubeproof.check.scenario import MAIN, Delete, Inject, Part, Restart, Settle, Step, Supply

ON_FIELDS = ("set", "change", "undo")
"""Those that follow one another are one request. `change` is to yet another value than that of `set`."""
WAIT, THEN, RESTART, KILL, DELETE = "wait", "then at once", "restart", "kill", "delete"
"""Each ends a request. A kill strikes at the operator's first write after it."""
_MOST_FIELDS = 4


def random_moves(subject: Subject, edits: Sequence[Edit], chance: random.Random, *, with_faults: bool) -> list[str]:
    chosen = chance.sample(edits, min(len(edits), _MOST_FIELDS))
    lasting = (each for each in subject.baseline.state.values() if each.object["kind"] in ("Service", "ConfigMap"))
    ends = [WAIT, WAIT, THEN, THEN, *(f"{DELETE} {each.title}" for each in [*lasting][:1])]
    faults = [RESTART, KILL] if Need.REQUESTS in subject.can else [RESTART]
    ends += faults * 2 if with_faults and Need.RESTARTS in subject.can else []
    moves, state = list[str](), dict.fromkeys(chosen, "undo")
    for _ in range(chance.randint(3, 4)):
        for edit in chance.sample(chosen, chance.randint((len(chosen) + 1) // 2, len(chosen))):
            others = [each for each in ON_FIELDS if each != state[edit] and (each != "change" or edit.again)]
            state[edit] = chance.choice(others)
            moves.append(f"{state[edit]} {edit.name}")
        moves.append(chance.choice(ends))
    return moves[:-1]


def field_of(move: str) -> str | None:
    verb, _, name = move.partition(" ")
    return name if verb in ON_FIELDS else None


@dataclass
class Series:
    parts: list[Part] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    last: Object = field(default_factory=dict)
    """The patch of the sample that it ends with."""


def series_of(subject: Subject, moves: Sequence[str]) -> Series | None:
    """None if it has no edit, or a move that is unknown or does nothing."""
    edits = {each.name: each for each in edits_named(subject, [*dict.fromkeys(filter(None, map(field_of, moves)))])}
    if not edits or not all(field_of(each) or _is_an_end(each) for each in moves):
        return None
    options = subject.survey.options_of(edits.values())
    series = Series([Part(each, edits[name].field.path if (name := field_of(each)) else ()) for each in moves])
    start = series.last = subject.survey.patch(options)
    supplies = dict[str, Supply]()
    for changes, end in _requests(moves, edits):
        patch = merge_patch(subject.sample.manifest, subject.survey.manifest(options, changes))
        supplies |= {each.name: each for each in supplies_for(subject.sample, patch, MAIN)}
        edit = [scenario.Edit(patch=step)] if (step := between(subject, series.last, patch)) else []
        series.last = patch
        series.steps += _ended(edit, end)
    if not any(isinstance(each, scenario.Edit | Inject) for each in series.steps):
        return None
    series.steps[:0] = [*supplies.values(), *(each for each in fresh(subject, start) if not isinstance(each, Supply))]
    return series


def _is_an_end(move: str) -> bool:
    return move in (WAIT, THEN, RESTART, KILL) or move.startswith(f"{DELETE} ")


def _requests(moves: Sequence[str], edits: dict[str, Edit]) -> Iterator[tuple[list[Change], str]]:
    """All the changes that are in force at the end of each, and how it ends."""
    state = dict[str, tuple[Change, ...]]()
    for move in (*moves, THEN):
        if name := field_of(move):
            ways = {"set": edits[name].changes, "change": edits[name].again, "undo": ()}
            state[name] = ways[move.partition(" ")[0]]
        else:
            yield [change for changes in state.values() for change in changes], move


def _ended(edit: list[scenario.Edit], end: str) -> list[Step]:
    if end == KILL and edit:
        return [Inject(fault="kill at write 1", during=edit[0])]
    if end.startswith(f"{DELETE} "):
        return [*edit, Settle(), Delete(child=end.removeprefix(f"{DELETE} "))]
    after: dict[str, list[Step]] = {WAIT: [Settle()], RESTART: [Restart()]}
    return [*edit, *after.get(end, [])]
