"""Bugs in the replicated store of tests/check and in its operator, for the rules that need a running operand."""

import shlex
import sys
from pathlib import Path

from tests.mutants.mutant import Mutant


class StoresMutant(Mutant):
    source = Path(__file__).parents[1] / "check" / "stores"

    def plant(self, folder):
        copy = self.edited_copy(folder)
        python, place = shlex.quote(sys.executable), shlex.quote(str(copy))
        (copy / "stores").write_text(f'#!/bin/sh\nprogram=$1\nshift\nexec {python} {place}/"$program".py "$@"\n')
        (copy / "stores").chmod(0o755)
        return copy / "target.yaml"


def bug(rule, name, shown, *edits, advice=False):
    return StoresMutant(name, [*edits], {rule: shown}, "OP-01", outcome="advice" if advice else "failed")


CLEAN = StoresMutant("clean", [], {}, "")
_ROLL = "    for pod in outdated[:1] if is_whole else ():\n"
_ALL_AT_ONCE = ("manager.py", _ROLL, "    for pod in outdated if is_whole else ():\n")
_WITHOUT_COMMANDS = (
    "target.yaml",
    "      data:\n        write: [./stores, client, <value>]\n        read: [./stores, client]\n",
    "",
)

MUTANTS = [
    bug(
        "OP-40",
        "only-three-members-are-introduced",
        "after an edit a pod is not ready",
        (
            "manager.py",
            "    for pod in running:\n",
            "    for pod in running[: 3 if generation(store) > 1 else None]:\n",
        ),
    ),
    bug(
        "OP-41",
        "a-member-rejoins-only-through-a-ready-one",
        "it is not up again after the loss of all pods",
        ("manager.py", "introduced = {}\n", "introduced, founded = {}, set()\n"),
        (
            "manager.py",
            "        introduce(pod, running)\n",
            "        founded.update([uid_of(store)] if is_whole else [])\n"
            "        if ready or uid_of(store) not in founded:\n"
            "            introduce(pod, running)\n",
        ),
    ),
    bug(
        "OP-42",
        "members-start-empty-and-copy-nothing",
        "loses data",
        ("member.py", "WORDS.mkdir(exist_ok=True)\n", 'os.system("rm -rf /data/*")\nWORDS.mkdir()\n'),
        ("member.py", 'keep(word for peer in peers for word in ask(peer, "get").split())', "pass"),
    ),
    bug(
        "OP-42",
        "a-restart-empties-every-volume",
        "an edit empties all its volumes",
        ("member.py", "WORDS.mkdir(exist_ok=True)\n", 'os.system("rm -rf /data/*")\nWORDS.mkdir()\n'),
        _ALL_AT_ONCE,
        _WITHOUT_COMMANDS,
    ),
    bug("OP-43", "all-members-restart-at-once", "takes several members down at once", _ALL_AT_ONCE, advice=True),
    bug(
        "OP-44",
        "the-budget-allows-no-eviction",
        "a drain hangs",
        ("manager.py", '"maxUnavailable": 1', '"maxUnavailable": 0'),
        advice=True,
    ),
]
