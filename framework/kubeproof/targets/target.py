"""Reading and checking a target file."""

import contextlib
import difflib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kubeproof.api.documents import read_file
from kubeproof.api.plain_yaml import parse_plain_yaml
from kubeproof.errors import BadInput, KubeproofError
from kubeproof.suites import Level, registered_suites
from kubeproof.targets.schema import Claim, Configuration, TargetFile

DEFAULT_CONFIGURATION = "default"
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Target:
    path: Path
    file: TargetFile

    @property
    def name(self) -> str:
        return self.file.implementation.name

    @property
    def configurations(self) -> dict[str, Configuration]:
        return {DEFAULT_CONFIGURATION: Configuration(), **self.file.configurations}

    def resolve(self, path: str) -> Path:
        return Path(os.path.normpath(self.path.parent / Path(path).expanduser()))

    def wrong(self, field: str, problem: str) -> BadInput:
        return BadInput(f"{self.path}: {field}: {problem}")

    @contextlib.contextmanager
    def blaming(self, field: str) -> Iterator[None]:
        """An error in the block is put down to this field of the file."""
        try:
            yield
        except KubeproofError as error:
            raise self.wrong(field, str(error)) from None


def locate_target(source: str, base: Path | None = None) -> Path:
    """The file behind a registered name, such as `bundled`, or a path."""
    registered = entry_points(group="kubeproof.targets")
    if source in registered.names:
        return Path(registered[source].load()).resolve()
    path = (base or Path.cwd()) / Path(source).expanduser()
    if not path.is_file():
        raise BadInput(f"no target file {path}; the named targets are {', '.join(sorted(registered.names))}")
    return path.resolve()


def load_target(path: Path) -> Target:
    documents = parse_plain_yaml(read_file(path), path)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadInput(f"{path}: expected one YAML mapping, starting with `version: 1`")
    version = documents[0].get("version")
    if isinstance(version, int) and version > 1:
        raise BadInput(f"{path}: version: {version} needs a newer kubeproof; this one reads version 1")
    try:
        file = TargetFile.model_validate(documents[0])
        problems = [problem for name, claim in file.suites.items() for problem in _claim_problems(name, claim)]
    except ValidationError as error:
        problems = list(_problems(error))
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] * (len(problems) > _PROBLEMS_SHOWN)
        raise BadInput("\n".join(f"{path}: {problem}" for problem in problems[:_PROBLEMS_SHOWN] + more))
    return Target(path, file)


def with_dialects(target: Target, fields: list[str]) -> Target:
    """Each is SUITE.FIELD=JSON. The target then claims that suite."""
    claims = dict(target.file.suites)
    for name, _, value in (each.partition("=") for each in fields):
        suite, _, field = name.partition(".")
        claim = claims.get(suite, Claim())
        claims[suite] = claim.model_copy(update={"dialect": claim.dialect | {field: json.loads(value)}})
    if problems := [problem for name, claim in claims.items() if fields for problem in _claim_problems(name, claim)]:
        raise BadInput("\n".join(f"--dialect: {problem}" for problem in problems))
    return Target(target.path, target.file.model_copy(update={"suites": claims}))


def _problems(error: ValidationError, prefix: str = "") -> Iterator[str]:
    for each in error.errors():
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in each["loc"] if "[" not in str(step))
        field = (prefix + "".join(steps)).lstrip(".")
        if each["type"] == "extra_forbidden":
            yield f"{field}: no such field{_suggestion(str(each['loc'][-1]))}"
        elif each["type"] == "missing":
            yield f"{field}: this field is required"
        elif each["type"] in ("model_type", "dict_type"):
            yield f"{field}: expected a mapping, not {_kind_of(each['input'])}"
        elif each["type"] == "string_type" and isinstance(each["input"], int | float):
            yield f"{field}: expected text, and YAML reads this as {each['input']}; put it in quotes"
        elif each["type"] == "value_error":
            yield f"{field}: {each['msg'].removeprefix('Value error, ')}"
        else:
            yield f"{field}: {each['msg'].replace('Input should be', 'expected')}, not {_kind_of(each['input'])}"


def _kind_of(value: Any) -> str:
    # A string's content may be a secret.
    names = {str: "this text", dict: "a mapping", list: "a list", type(None): "nothing"}
    return names.get(type(value), repr(value))


def _suggestion(field: str) -> str:
    schema = TargetFile.model_json_schema()
    fields = {name for section in (schema, *schema["$defs"].values()) for name in section["properties"]} - {field}
    close = difflib.get_close_matches(field, sorted(fields), n=1, cutoff=0.75)
    return f"; did you mean {close[0]}?" if close else ""


def _claim_problems(name: str, claim: Claim) -> Iterator[str]:
    suite = registered_suites().get(name)
    if suite is None:
        yield f"suites.{name}: no such suite; the suites are {', '.join(registered_suites())}"
        return
    extended = ", ".join(feature for feature in suite.features if feature.level is Level.EXTENDED)
    for feature in [] if claim.features == "all" else claim.features:
        if feature not in list(suite.features):
            yield f"suites.{name}.features: no feature {feature!r}; the extended ones are {extended}"
    try:
        suite.dialect(claim.dialect)
    except ValidationError as error:
        yield from _problems(error, f"suites.{name}.dialect")
    except ValueError as error:
        yield f"suites.{name}.dialect: {error}"


def load_release(path: Path, own: Target) -> Target:
    """Another build: its target file, or a program or an image archive that takes the place of `own`'s."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        is_program = file.read(4).startswith((b"\x7fELF", b"#!"))
        if is_program or path.suffix == ".tar":
            if own.file.run.pods is None:
                raise own.wrong("run.pods", f"{path.name} can stand in for the operator only where it runs as pods")
            place = str(path).replace("${", "$${")
            source = {"binary": place} if is_program else {"image_archive": place, "binary": None, "image": None}
            pods = own.file.run.pods.model_copy(update=source | {"artifact": None})
            return Target(own.path, own.file.model_copy(update={"run": own.file.run.model_copy(update={"pods": pods})}))
    return load_target(path)
