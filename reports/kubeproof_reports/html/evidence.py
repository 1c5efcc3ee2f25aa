"""A failure's message, and the files of its dump as a page carries them."""

import base64
import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from kubeproof_reports.findings import REPORT
from kubeproof_reports.output import CLUSTER_LOGS, OPERATOR_LINES, file_in
from kubeproof_reports.results import Finding, SpecResult
from kubeproof_reports.screen import LABEL_WIDTH, Line, message_of, place_of, rows
from kubeproof_reports.words import name_in_dump, printable

_LARGEST_PLAIN = 2000
_LARGEST_FILE = 32 * 2**20
_ROOM = 16 * 2**20
_LOG_LINES = 30
_SAMPLE = "sample.yaml"
_LABELS = {_SAMPLE: "the sample", REPORT: "the bug report", "scenario.json": "the scenario"}
_DIFFERENCE = re.compile(r"^E\s|\bwanted\b.*\bseen\b")


@dataclass
class EmbeddedFile:
    name: str
    link: str | None = None
    size: int = 0
    text: str = ""
    packed: str | None = None
    """The id of the element that holds it compressed, in the place of `text`."""
    note: str = ""


class SavedFile(NamedTuple):
    label: str
    name: str
    packed: str


class EmbeddedFiles:
    """Each is whole or absent. They get room in the order in which they are asked for."""

    def __init__(self, folder: Path) -> None:
        self.packed: dict[str, str] = {}
        """The id for each text of gzip in base64."""
        self._folder = folder
        self._room = _ROOM

    def of(self, name: str, title: str | None = None) -> EmbeddedFile:
        title = title or name_in_dump(name)
        if (file := file_in(self._folder, name)) is None:
            return EmbeddedFile(title, note="It is not in the run's folder.")
        link = f"./{quote(file.relative_to(self._folder.resolve()).as_posix())}"
        embedded = EmbeddedFile(title, link, file.stat().st_size)
        if self._room <= 0 or embedded.size > _LARGEST_FILE:
            embedded.note = "This page has no room for it."
        elif len(text := printable(file.read_text(encoding="utf-8", errors="replace"))) <= _LARGEST_PLAIN:
            embedded.text, self._room = text, self._room - len(text)
        else:
            embedded.packed = self._pack(text.encode())
        return embedded

    def to_save(self, finding: Finding, spec: SpecResult) -> Iterator[SavedFile]:
        """The sample first, and then the test."""
        own = (Path(each) for each in spec.attachments if each.startswith(f"{finding.folder}/"))
        for name in sorted(own, key=lambda each: (each.name != _SAMPLE, each.suffix != ".py", each.name)):
            file = file_in(self._folder, name)
            if file and self._room > 0 and file.stat().st_size <= _LARGEST_FILE:
                label = "the regression test" if name.suffix == ".py" else _LABELS.get(name.name, name.name)
                yield SavedFile(label, name.name, self._pack(file.read_bytes()))

    def operator_lines(self, spec: SpecResult) -> tuple[list[str], int] | None:
        """The last that the operator logged about the spec's objects, and how many there were."""
        name = next((each for each in spec.attachments if each.endswith(f"/{OPERATOR_LINES}")), None)
        if name is None or (file := file_in(self._folder, name)) is None or file.stat().st_size > _LARGEST_FILE:
            return None
        lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
        return lines[-_LOG_LINES:], len(lines)

    def operator_logs(self) -> list[str]:
        """Of the whole run."""
        found = (self._folder / CLUSTER_LOGS).rglob("operator*.log")
        return sorted(each.relative_to(self._folder).as_posix() for each in found)

    def _pack(self, content: bytes) -> str:
        packed = base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
        self._room -= len(packed) * (packed not in self.packed)
        return self.packed.setdefault(packed, f"file-{len(self.packed)}")


def message_lines(spec: SpecResult) -> list[Line]:
    """Without the requirement, the causes and the replay command, which the page has in places of their own."""
    if failure := spec.failure:
        place, foot = place_of(failure), rows("Not dumped", *failure.not_dumped)
        return [*map(Line, place and [*place, ""]), *message_of(failure), *map(Line, foot and ["", *foot])]
    # Older results have only the terminal's text.
    lines = (spec.message or "").removeprefix(f"{spec.id}: {spec.requirement}\n").strip("\n").split("\n")
    kept = [line for line in lines if line[LABEL_WIDTH:] not in (*spec.causes, spec.replay)]
    return [Line(line, bool(_DIFFERENCE.search(line[:1000]))) for line in kept]
