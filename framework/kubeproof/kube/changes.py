"""What a patch or a function changes in an object. A change that is lost leaves a spec checking nothing."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping

from kubeproof.api import Object, describe, dig
from kubeproof.api.client import Patch
from kubeproof.errors import BadInput


def edit(obj: Object, change: Callable[[Object], object]) -> set[str]:
    """Let `change` edit the object in place, or return what it should become. Returns the fields that differ."""
    before = copy.deepcopy(obj)
    result = change(obj)
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isgenerator(result):
        raise BadInput(f"the change of {describe(obj)} returned a {type(result).__name__}, and so never ran")
    # `pop` and `setdefault` return a part of the object, which is no instruction.
    if isinstance(result, Mapping) and result and not any(result is part for part in parts_of(obj)):
        if result.get("kind") == obj["kind"] and "metadata" in result:
            whole = dict(result)
            obj.clear()
            obj.update(whole)
        elif obj == before:
            raise BadInput(
                f"the change of {describe(obj)} edited nothing and returned only a part of it; "
                "edit it in place, return all of it, or use patch"
            )
    return {key for key in before.keys() | obj.keys() if before.get(key) != obj.get(key)}


def patched_fields(patch: Patch) -> set[str]:
    if isinstance(patch, Mapping):
        return set(patch)
    return {str(dig(step, "path")).lstrip("/").partition("/")[0] for step in patch if dig(step, "op") != "test"}


def parts_of(value: object) -> Iterator[object]:
    yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts_of(each)
