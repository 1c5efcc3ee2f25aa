"""The ${...} variables of a target file."""

import math
import os
import re
import sys
import sysconfig
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar, cast

from kubeproof.errors import BadInput
from kubeproof.system.ports import reserve_port
from kubeproof.targets.target import Target
from kubeproof.timeouts import Timeouts

T = TypeVar("T")
_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")


class Variables:
    def __init__(self, target: Target, timeouts: Timeouts | None = None) -> None:
        self.given = {"python": sys.executable, "scripts": sysconfig.get_path("scripts")}
        self._target = target
        self._timeouts = timeouts or Timeouts()
        self._ports: defaultdict[str, int] = defaultdict(reserve_port)

    def port(self, name: str) -> int:
        return self._ports[name]

    def expand(self, value: T) -> T:
        """Fill in every string of a value. What is filled in stays text: no shell sees it, and it is not read again."""
        expanded: Any = value
        if isinstance(value, str):
            expanded = _VARIABLE.sub(lambda found: found[0][1:] if found[1] else self._value(found[2]), value)
        elif isinstance(value, list):
            expanded = [self.expand(each) for each in value]
        elif isinstance(value, dict):
            expanded = {key: self.expand(each) for key, each in value.items()}
        return cast(T, expanded)

    def _value(self, name: str) -> str:
        if name.startswith("port."):
            return str(self.port(name.removeprefix("port.")))
        if scalable := re.fullmatch(r"seconds\.([0-9]+)", name):  # An operator's timer, stretched like the specs' own.
            return str(math.ceil(self._timeouts.seconds(int(scalable[1]))))
        if name in self.given:
            return self.given[name]
        if name not in self._target.file.parameters:
            known = ", ".join([*self.given, "port.NAME", "seconds.N", *self._target.file.parameters])
            raise self._target.wrong(f"${{{name}}}", f"no such variable here; there are {known}")
        return parameter_value(self._target, name)


def parameter_value(target: Target, name: str) -> str:
    parameter = target.file.parameters[name]
    given = os.environ.get(name)
    value = given or parameter.default
    if value is None:
        raise BadInput(f"{target.path} needs the environment variable {name}: {parameter.description}")
    if not parameter.path or not value:
        return value
    path = Path(value).expanduser().absolute() if given else target.resolve(value)
    if not path.exists():
        raise BadInput(f"{name} is {path}, which does not exist; {target.path} expects: {parameter.description}")
    return str(path)
