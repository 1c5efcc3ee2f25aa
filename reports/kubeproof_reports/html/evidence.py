"""A failure's message, and as much of its dump as a page can carry."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from kubeproof_reports.output import file_in
from kubeproof_reports.results import SpecResult
from kubeproof_reports.screen import LABEL_WIDTH, Line, message_of, place_of, rows
from kubeproof_reports.words import name_in_dump

_BYTES_OF_A_FILE = 16_000
_BYTES_OF_ALL = 4_000_000
_DIFFERENCE = re.compile(r"^E\s|\bwanted\b.*\bseen\b")


@dataclass
class Excerpt:
    name: str
    link: str | None = None
    text: str = ""
    note: str = ""


class Excerpts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._room = _BYTES_OF_ALL

    def of(self, name: str) -> Excerpt:
        title = name_in_dump(name)
        if (file := file_in(self._folder, name)) is None:
            return Excerpt(title, note="It is not in the run's folder.")
        excerpt = Excerpt(title, link=f"./{quote(file.relative_to(self._folder.resolve()).as_posix())}")
        if self._room <= 0:
            excerpt.note = "This page has no room for it."
            return excerpt
        size, from_end = file.stat().st_size, file.suffix == ".log" or file.name in ("timeline.txt", "events.txt")
        with file.open("rb") as stream:
            stream.seek(max(0, size - _BYTES_OF_A_FILE) if from_end else 0)
            excerpt.text = stream.read(_BYTES_OF_A_FILE).decode(errors="replace")
        self._room -= len(excerpt.text)
        if size > _BYTES_OF_A_FILE:
            excerpt.note = f"The {'last' if from_end else 'first'} {_BYTES_OF_A_FILE // 1000} of {size // 1000} kB."
        return excerpt


def message_lines(spec: SpecResult) -> list[Line]:
    """Without the requirement, the causes and the replay command, which the page has in places of their own."""
    if failure := spec.failure:
        place, foot = place_of(failure), rows("Not dumped", *failure.not_dumped)
        return [*map(Line, place and [*place, ""]), *message_of(failure), *map(Line, foot and ["", *foot])]
    # Older results have only the terminal's text.
    lines = (spec.message or "").removeprefix(f"{spec.id}: {spec.requirement}\n").strip("\n").split("\n")
    kept = [line for line in lines if line[LABEL_WIDTH:] not in (*spec.causes, spec.replay)]
    return [Line(line, bool(_DIFFERENCE.search(line[:1000]))) for line in kept]
