"""The few commands that a pod on a shared simulated worker plays out. Nothing is ever executed."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from kubeproof.api import Object

_SLEEP = re.compile(r"(?:\S*/)?sleep\s+(\d+(?:\.\d+)?|infinity)s?")
_EXIT = re.compile(r"exit\s+(\d+)")


@dataclass(frozen=True)
class Script:
    seconds: float
    exit_code: int = 0


FOREVER = Script(math.inf)


def script_of(container: Object, otherwise: Script = FOREVER) -> Script:
    """`otherwise` is for a command that is not understood."""
    words = [*container.get("command", []), *container.get("args", [])]
    if len(words) >= 3 and PurePosixPath(words[0]).name in ("sh", "bash") and words[1] == "-c":
        statements = re.split(r";|&&|\n", words[2])
    else:
        statements = [" ".join(words)]
    statements = [statement.strip() for statement in statements if statement.strip()]
    seconds = 0.0
    for statement in statements:
        if leaving := _EXIT.fullmatch(statement):
            return Script(seconds, int(leaving[1]) % 256)
        if not (sleeping := _SLEEP.fullmatch(statement)):
            return otherwise
        seconds += float(sleeping[1])
    return Script(seconds) if statements else otherwise
