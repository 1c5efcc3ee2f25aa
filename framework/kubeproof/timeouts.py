"""Named timeouts, scaled together for slow clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubeproof.errors import BadInput

DEFAULTS: Mapping[str, float] = {
    "reaction": 20,
    "pod_start": 60,
    # The garbage collector looks for new kinds only every 30 s, and then backs off.
    "garbage_collection": 90,
    "quiet": 1,
    "catch_up": 20,
    "cleanup": 15,
    "plugin": 5,
    "cluster_start": 120,
    "operator_start": 120,
}


@dataclass(frozen=True)
class Timeouts:
    scale: float = 1.0
    overrides: Mapping[str, float] = field(default_factory=dict)

    def seconds(self, timeout: float | str) -> float:
        """The scaled length of a timeout given by name or in seconds."""
        if isinstance(timeout, str):
            timeout = self.overrides.get(timeout, DEFAULTS[known_name(timeout)])
        return timeout * self.scale

    def with_numbers_doubled(self) -> "Timeouts":
        return Timeouts(self.scale * 2, {name: each / 2 for name, each in {**DEFAULTS, **self.overrides}.items()})


def known_name(name: str) -> str:
    if name not in DEFAULTS:
        raise BadInput(f"unknown timeout {name!r}; the names are {', '.join(DEFAULTS)}")
    return name
