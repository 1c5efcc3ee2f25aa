"""A failure on one screen."""

from dataclasses import dataclass, field

_MESSAGE_LINES = 24
_CAUSES = 3
_WIDEST = 400
_INDENT = " " * 14


@dataclass
class Screen:
    """Fill it with text that is already redacted: cutting a secret short would hide it from the redactor."""

    title: str | None
    """Without one the message comes first. pytest's short summary shows the first line."""
    message: str
    replay: str
    faults: list[str] = field(default_factory=list)
    step: str | None = None
    location: str | None = None
    causes: list[str] = field(default_factory=list)
    is_traceback: bool = False
    dump: str | None = None
    dump_problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """In one line."""
        lines = [line.strip() for line in self.message.splitlines()]
        text = self.title if self.is_traceback and self.title else " ".join(lines[:2])
        return (f"{self.step}: {text}" if self.step else text)[:_WIDEST]

    def render(self, *, whole: bool = False) -> str:
        lines, causes = self.message.splitlines(), self.causes
        if not whole:
            causes = causes[:_CAUSES]
            if self.dump and len(lines) > _MESSAGE_LINES:
                half = _MESSAGE_LINES // 2
                lines = [*lines[:half], f"  ... {len(lines) - 2 * half} more lines in summary.txt", *lines[-half:]]
        place = _rows("Fault", *self.faults) + _rows("Step", self.step) + _rows("At", self.location)
        body = [self.title, *place, "", *lines, ""] if self.title else [*lines, "", *place]
        foot = _rows("Likely cause", *causes) + _rows("Not dumped", *self.dump_problems[: None if whole else 1])
        shown = [line if whole or len(line) <= _WIDEST else line[:_WIDEST] + " ..." for line in body + foot]
        return "\n".join(shown + _rows("Dump", self.dump) + _rows("Replay", self.replay))


def _rows(label: str, *values: str | None) -> list[str]:
    lines = [line for value in values if value for line in value.splitlines()]
    return [(f"{label}:".ljust(len(_INDENT)) if number == 0 else _INDENT) + line for number, line in enumerate(lines)]
