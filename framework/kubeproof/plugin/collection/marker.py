"""The conformance marker, and what is known of a spec before it runs."""

import inspect
import re
from dataclasses import dataclass, replace

import pytest

from kubeproof.errors import BadInput
from kubeproof.suites import Feature, Level, suite_holding

SPEC = pytest.StashKey["Spec"]()


def conformance(
    id: str, *, feature: Feature | str, level: Level | str | None = None, requirement: str | None = None
) -> pytest.MarkDecorator:
    """Mark a test as a conformance spec. The level defaults to the feature's, the requirement to the docstring."""
    return pytest.mark.conformance(id, feature=feature, level=level, requirement=requirement)


@dataclass(frozen=True)
class Spec:
    id: str
    """With its parameters, as in TJ-01[TFJob]. For a test without the marker, pytest's node id."""
    name: str
    base_id: str
    suite: str | None = None
    level: str | None = None
    feature: str | None = None
    requirement: str | None = None
    serial: bool = False
    configuration: str = "default"
    also_under: tuple[str, ...] = ()
    """Other configurations that will do, where kubeproof cannot choose."""
    real_containers: bool = False
    module: str | None = None
    """The node id of its module, if that has a `module_kube`."""

    def catalogue_entry(self) -> dict[str, str | None]:
        return {key: getattr(self, key) for key in ("id", "name", "suite", "level", "feature", "requirement")}


def spec_of(item: pytest.Item) -> Spec:
    named = item.get_closest_marker("operator_configuration")
    if named and not (named.args and all(isinstance(name, str) for name in named.args)):
        raise BadInput(f"{item.nodeid}: operator_configuration takes one name or more")
    serial = item.get_closest_marker("serial") is not None
    plain = Spec(item.nodeid, item.name, item.nodeid, suite_holding(item.path), serial=serial)
    if named:
        plain = replace(plain, configuration=named.args[0], also_under=named.args[1:])
    if (marker := item.get_closest_marker("conformance")) is None:
        return plain
    try:
        given = inspect.signature(conformance).bind(*marker.args, **marker.kwargs).arguments
        feature = given["feature"]
        level = Level(given.get("level") or getattr(feature, "level", Level.CORE))
    except (TypeError, ValueError) as error:
        raise BadInput(f"{item.nodeid}: wrong conformance marker: {error}") from None
    if not isinstance(given["id"], str) or not re.fullmatch(r"[\w.-]+", given["id"]):
        raise BadInput(f"{item.nodeid}: {given['id']!r} is not an id such as BJ-01")
    docstring = inspect.getdoc(getattr(item, "function", None)) or ""
    requirement = " ".join((given.get("requirement") or docstring.partition("\n\n")[0]).split())
    if not requirement:
        raise BadInput(f"{item.nodeid}: a conformance spec states its requirement, in its docstring or its marker")
    parameters = f"[{item.callspec.id}]" if hasattr(item, "callspec") else ""
    return replace(
        plain,
        id=given["id"] + parameters,
        name=item.name.removesuffix(parameters),
        base_id=given["id"],
        level=level.value,
        feature=str(feature),
        requirement=requirement,
        real_containers=item.get_closest_marker("real_containers") is not None,
    )
