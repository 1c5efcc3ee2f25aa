"""The steps that see what an operand holds: on its volumes, and by the maintainer's commands."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from kubeproof.api import Object, uid_of
from kubeproof.check.dialect import KEY, VALUE, Data
from kubeproof.check.execution.copies import Copy
from kubeproof.check.execution.environment import Environment
from kubeproof.check.execution.waiting import Waiter
from kubeproof.check.members import claims_in_use, members_of
from kubeproof.check.trace import Baseline, Contents
from kubeproof.clusters import containers
from kubeproof.errors import ClusterError
from kubeproof.targets.inference import operator_container

_RETRY_SECONDS = 2  # Nothing tells when a member that is ready also serves.
_LONGEST_WORDS = 300


class Values:
    """Those of one copy."""

    def __init__(self, environment: Environment, copy: Copy, baseline: Baseline, waiter: Waiter) -> None:
        self._environment = environment
        self._copy = copy
        self._baseline = baseline
        self._waiter = waiter
        self._data: Data | None = None
        self._stored: dict[str, str] = {}
        self._holder: dict[str, int] = {}
        """By key, the place of the member that last answered for it."""
        self._words = ""

    def write(self, data: Data | None, count: int) -> Contents:
        self._data, self._stored = data, {}
        if data is None:
            return Contents(self._entries())
        count = count if KEY in " ".join(data.write) else 1
        wanted = {_new_word(): _new_word() for _ in range(count)}
        missing = self._left_over(wanted, self._is_written)
        self._stored = {key: value for key, value in wanted.items() if key not in missing}
        return Contents(self._entries(), [*self._stored], missing, self._words if missing else "", not missing)

    def read(self) -> Contents:
        missing = self._left_over(self._stored, self._is_read)
        found = Contents(self._entries(), [key for key in self._stored if key not in missing], missing, self._words)
        if not missing:
            return replace(found, words="", takes_values=bool(self._stored))
        return replace(found, takes_values=self._is_written(_new_word(), _new_word()))

    def _entries(self) -> dict[str, dict[int, bool]]:
        claims = claims_in_use(self._copy.snapshot()) if self._environment.operands.are_local else []
        bound = (each for each in claims if each["spec"].get("volumeName"))
        return {uid_of(each): self._environment.reservation.entries_of(each) for each in bound}

    def _left_over(self, values: dict[str, str], is_done: Callable[[str, str], bool]) -> list[str]:
        """The keys. After a first failure the others wait their turn, as each attempt starts many commands."""
        left, deadline = [*values], time.time() + self._baseline.recovery / 3
        while left and time.time() < deadline:
            if is_done(left[0], values[left[0]]):
                left.pop(0)
                deadline = time.time() + self._baseline.recovery / 3
            else:
                self._waiter.at_most(lambda: False, _RETRY_SECONDS)
        return left[:1] + [key for key in left[1:] if not is_done(key, values[key])]

    def _is_written(self, key: str, value: str) -> bool:
        """Only a read tells, as some clients exit with 0 whatever the answer was."""
        assert self._data
        for place, member in self._members(key):
            has_written = self._run(member, self._data.write, key, value) is not None
            if has_written and value in (self._run(member, self._data.read, key, value) or ""):
                self._holder |= {key: place, "": place}
                return True
        return False

    def _is_read(self, key: str, value: str) -> bool:
        assert self._data
        return any(value in (self._run(each, self._data.read, key, value) or "") for _, each in self._members(key))

    def _members(self, key: str) -> list[tuple[int, Object]]:
        first = self._holder.get(key, self._holder.get(""))
        return sorted(enumerate(members_of(self._copy.snapshot())), key=lambda each: each[0] != first)

    def _run(self, pod: Object, command: Sequence[str], key: str, value: str) -> str | None:
        """Its output, if it succeeds."""
        assert self._data
        environment = self._environment
        environment.raise_if_broken()
        kubectl = containers.kubectl_for(environment.facts.kubeconfig, environment.shared.assets)
        container = self._data.container or operator_container({"spec": {"template": pod}}, None)["name"]
        words = [each.replace(KEY, key).replace(VALUE, value) for each in command]
        try:
            done = containers.execute(kubectl, pod, words, container, None, environment.seconds("reaction") / 2)
        except ClusterError as error:
            self._words = str(error)
            return None
        said = " ".join(f"{done.stdout} {done.stderr}".split())
        # Not cut short, which would hide a secret from the redactor.
        said = said or "nothing" if len(said) <= _LONGEST_WORDS else f"{len(said)} characters"
        self._words = f"{command[0]} exits with {done.exit_code}, and prints {said}"
        return None if done.exit_code else done.stdout


def _new_word() -> str:
    return f"kp{secrets.token_hex(5)}"
