"""Conformance suites, their features, and how they register."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.metadata import Distribution, entry_points
from pathlib import Path
from typing import Any, Self

from kubeproof.errors import BadInput


class Level(StrEnum):
    """Whether a feature is required, or may be left unclaimed."""

    CORE = "core"
    """Every implementation must pass."""
    EXTENDED = "extended"
    """Runs only against a target that claims the feature."""


class Feature(StrEnum):
    """Subclass this with a suite's features: `PAUSE = "pause"`, or `RESTART = "restart", Level.EXTENDED`."""

    level: Level

    def __new__(cls, value: str, level: Level = Level.CORE) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.level = level
        return member


def _no_dialect(dialect: Mapping[str, Any]) -> None:
    if dialect:
        raise ValueError("this suite has no dialects")


@dataclass(frozen=True)
class Suite:
    """What an entry point in the group `kubeproof.suites` names. The entry point's name is the suite's."""

    folder: Path
    features: type[Feature]
    dialect: Callable[[Mapping[str, Any]], Any] = _no_dialect
    """Turns a target file's `dialect` into what `kube.dialect` gives; raises ValueError if it is wrong."""
    tests_operator: bool = True
    """False if the specs themselves start what they test. A certificate then credits the operator with no pass."""
    why_uncertifiable: Callable[[Mapping[str, Any]], str | None] = lambda dialect: None
    """Given a target file's `dialect`, why the specs would exercise nothing of it. `certify` then leaves them out."""
    paths: tuple[str, ...] = ()
    """The dialect's fields that hold a path, or a list of them, relative to the target file."""


@cache
def registered_suites() -> dict[str, Suite]:
    return {entry.name: entry.load() for entry in sorted(entry_points(group="kubeproof.suites"), key=lambda e: e.name)}


def suite_named(name: str) -> Suite:
    if name not in registered_suites():
        raise BadInput(f"unknown suite {name!r}; the suites are {', '.join(registered_suites())}")
    return registered_suites()[name]


def package_of(suite: str) -> Distribution:
    suite_named(suite)
    package = [entry.dist for entry in entry_points(group="kubeproof.suites", name=suite)][-1]
    assert package
    return package


def vendors_suites() -> list[str]:
    """The installed suites that are not kubeproof's own."""
    return [name for name in registered_suites() if package_of(name).name != "kubeproof"]


@cache
def suite_holding(file: Path) -> str | None:
    parents = file.resolve().parents
    return next((name for name, suite in registered_suites().items() if suite.folder.resolve() in parents), None)
