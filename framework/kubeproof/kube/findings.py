"""What a spec has found wrong with the operator, where it goes on to look for more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What `kube.report` takes. A later one with the same id replaces it."""

    id: str
    title: str
    wanted: str
    seen: str
    why: str = ""
    """Why it matters."""
    is_advice: bool = False
    accepted: str | None = None
    """The maintainer's reason to live with it."""
    doubt: str | None = None
    """Why it is not confirmed. It then fails nothing, and its spec does not pass."""
    keeps_from_passing: bool = False
    """It is not confirmed, and so grave that the run is inconclusive."""
    operator: str = ""
    """Its name and version."""
    instances: Sequence[str] = ()
    """The ids of all that fails in this same way."""
    steps: Sequence[str] = ()
    requests: Sequence[str] = ()
    log: Sequence[str] = ()
    timeline: Sequence[tuple[float, str, str | None, str]] = ()
    """Each moment's time, kind, object and text, as in results.json."""
    files: Mapping[str, str] = field(default_factory=dict)
    """By name. They are written beside its report. The data in YAML, JSON and Python gets stand-ins for secrets."""
    dialect: Mapping[str, object] = field(default_factory=dict)
    """What its replay command sets, in the suite's dialect."""


class FindingsSink(Protocol):
    def report(self, finding: Finding) -> None: ...

    def note(self, text: str, *, is_shown: bool) -> None: ...

    def note_children(self, owners: Mapping[str, str | None]) -> None: ...
