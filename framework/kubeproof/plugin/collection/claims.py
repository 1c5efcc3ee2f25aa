"""What the target says about the specs that are to run against it."""

import tomllib
from pathlib import Path
from typing import Any

from kubeproof.errors import BadInput
from kubeproof.plugin.collection.marker import Spec
from kubeproof.suites import Level, suite_named
from kubeproof.targets.schema import Claim, KnownFailure
from kubeproof.targets.target import Target, load_target, locate_target
from kubeproof.targets.variables import Variables


def target_for(specs: list[Spec], named: str | None, root: Path, invoked_in: Path) -> Target | None:
    if named:
        return load_target(locate_target(named, invoked_in))
    if any(spec.suite is None for spec in specs) and (path := _project_target(root)):
        return load_target(path)
    return load_target(locate_target("bundled")) if any(spec.suite for spec in specs) else None


def _project_target(root: Path) -> Path | None:
    project = next((file for folder in (root, *root.parents) if (file := folder / "pyproject.toml").is_file()), None)
    if project is None:
        return None
    try:
        table = tomllib.loads(project.read_text(encoding="utf-8-sig")).get("tool", {}).get("kubeproof", {})
    except ValueError as error:
        raise BadInput(f"{project}: {error}") from None
    if table.keys() - {"target"} or not isinstance(table.get("target", ""), str):
        raise BadInput(f'{project}: [tool.kubeproof] takes only target = "FILE"')
    return locate_target(table["target"], project.parent) if "target" in table else None


def why_unsupported(spec: Spec, target: Target | None) -> str | None:
    if target is None or spec.suite is None:
        return None
    claim = target.file.suites.get(spec.suite)
    if claim is None:
        return f"{target.name} does not claim the suite {spec.suite}"
    if spec.level == Level.EXTENDED and claim.features != "all" and spec.feature not in claim.features:
        return f"{target.name} does not claim the feature {spec.feature}"
    return None


def known_failure(spec: Spec, target: Target | None) -> KnownFailure | None:
    declared = _claim(spec, target).known_failures
    return declared.get(spec.id) or declared.get(spec.base_id)


def dialect(spec: Spec, target: Target | None) -> Any:
    return dialect_of(spec.suite, target, {}) if spec.suite else None


def dialect_of(name: str, target: Target | None, defaults: dict[str, Any]) -> Any:
    fields = defaults | (Variables(target).expand(target.file.suites.get(name, Claim()).dialect) if target else {})
    suite = suite_named(name)
    for field in fields.keys() & suite.paths if target else ():
        assert target
        given = fields[field]
        fields[field] = [*map(target.resolve, given)] if isinstance(given, list) else given and target.resolve(given)
    return suite.dialect(fields)


def refuse_unknown_configuration(spec: Spec, target: Target | None) -> None:
    if spec.configuration not in (target.configurations if target else ["default"]):
        offered = f"{target.path} has {', '.join(target.configurations)}" if target else "no target is named"
        raise BadInput(f"{spec.id} needs the operator configuration {spec.configuration}, and {offered}")


def _claim(spec: Spec, target: Target | None) -> Claim:
    return target.file.suites.get(spec.suite or "", Claim()) if target else Claim()
