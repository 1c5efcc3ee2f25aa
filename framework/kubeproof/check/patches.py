"""Merge patches, as which scenarios hold their edits, and other changes to a manifest."""

from typing import Any

from kubeproof.api import Object


def merge_patch(before: Object, after: Object) -> Object:
    patch: Object = dict.fromkeys(sorted(before.keys() - after.keys()))
    for key, value in after.items():
        if key not in before or before[key] != value:
            is_nested = isinstance(value, dict) and isinstance(before.get(key), dict)
            patch[key] = merge_patch(before[key], value) if is_nested else value
    return patch


def patched(before: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    base = before if isinstance(before, dict) else {}
    changed = {key: patched(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in (base | changed).items() if key not in patch or patch[key] is not None}


def includes(patch: Any, other: Any) -> bool:
    """Whether it does all that the other does. To make a block empty is not the same as to fill it."""
    if not (isinstance(patch, dict) and isinstance(other, dict) and other):
        return bool(patch == other)
    return all(key in patch and includes(patch[key], value) for key, value in other.items())


def replaced(value: Any, old: str, new: str, *, under: str | None = None, key: str = "") -> Any:
    """With each text that is exactly `old` replaced: under keys that end in `under`, or else all but images."""
    if isinstance(value, dict):
        return {name: replaced(each, old, new, under=under, key=name) for name, each in value.items()}
    if isinstance(value, list):
        return [replaced(each, old, new, under=under, key=key) for each in value]
    applies = key.lower().endswith(under) if under else key not in ("image", "repository", "kind", "command", "args")
    return new if value == old and applies else value
