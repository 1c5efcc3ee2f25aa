"""A stored finding: a scenario, and the rule that it broke. This is its format, version 1."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from kubeproof.api import Object, dig
from kubeproof.check.rules import RULES
from kubeproof.check.scenario import Expect, Scenario
from kubeproof.errors import BadInput

FILE = "scenario.json"


class Stored(BaseModel, extra="forbid", frozen=True):
    version: Literal[1]
    rule: str
    instance: str
    title: str
    scenario: Scenario

    @property
    def id(self) -> str:
        return f"{self.rule} {self.instance}"

    def as_data(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", exclude_defaults=True)
        for written, step in zip(data["scenario"]["steps"], self.scenario.steps, strict=True):
            if during := getattr(step, "during", None):
                written["during"] = {"do": during.do} | written["during"]
            fields = {"do": step.do} | written
            written.clear()
            written.update(fields)
        return data


def parse(data: object, source: str) -> Stored:
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > 1:
        raise BadInput(f"{source} is version {version}, and needs a newer kubeproof; this one reads version 1")
    try:
        stored = Stored.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(
            f"{source} is damaged: {'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}"
        ) from None
    manifest, steps = stored.scenario.sample.manifest, stored.scenario.steps
    if unknown := {stored.rule, stored.scenario.rule} - RULES.keys():
        raise BadInput(f"{source} is about {min(unknown)}, which is no rule of this kubeproof")
    if not (steps and isinstance(steps[-1], Expect)):
        raise BadInput(f"{source} is damaged: its steps do not end with `expect`")
    if not all(map(_is_a_manifest, (manifest, *stored.scenario.sample.beside))):
        raise BadInput(f"{source} is damaged: its sample is no manifest")
    return stored


def _is_a_manifest(obj: Object) -> bool:
    return all(isinstance(each, str) for each in (obj.get("apiVersion"), obj.get("kind"), dig(obj, "metadata", "name")))


def read_all(folder: Path, on_problem: Callable[[str], None]) -> Iterator[Stored]:
    """A finding's whole folder may have been copied there."""
    for file in sorted(each for each in folder.rglob("*.json") if each.name != "finding.json"):
        try:
            yield parse(json.loads(file.read_bytes()), str(file))
        except (ValueError, OSError) as error:
            on_problem(f"{file} is damaged, and is not replayed: {error}")
        except BadInput as error:
            on_problem(f"{error}; it is not replayed")


def keep(folder: Path, stored: Stored, text: str) -> None:
    """`text` is fit to store. An earlier one for the same case stays."""
    name = hashlib.sha256(f"{stored.id} {stored.scenario.key}".encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (
        contextlib.suppress(FileExistsError),
        (folder / f"{stored.rule}-{name}.json").open("x", encoding="utf-8") as file,
    ):
        file.write(text)
