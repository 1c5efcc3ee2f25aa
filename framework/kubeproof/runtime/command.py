"""What the agent is asked to start."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class User(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


@dataclass(frozen=True)
class Command:
    program: Path
    arguments: list[str]
    options: list[str] = field(default_factory=list)
    """With these the program is bubblewrap, which gets them unseen by `ps`."""
    user: User | None = None
    """Set for a container that has all of the agent's ids. Any other has one, which stands for the agent's own."""
