"""Further items for a spec, under the same node id, so that its id and its replay stay as they are."""

import unittest
from collections.abc import Callable
from functools import cache

import pytest

from kubeproof.errors import BadInput
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import REPETITION
from kubeproof.plugin.running.state import STATE, SpecState


def repeated(items: list[pytest.Item], times: int) -> list[pytest.Item]:
    # One call yields all of a function's parameters.
    collectors = {repetition: cache(_collect_again) for repetition in range(2, times + 1)}
    runs: list[pytest.Item] = []
    for item in items:
        for repetition, run in enumerate([item, *(copy_of(item, each) for each in collectors.values())], 1):
            run.stash[REPETITION] = repetition
            runs.append(run)
    return runs


def _collect_again(parent: pytest.Module | pytest.Class, name: str) -> dict[str, pytest.Function]:
    made = parent.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=getattr(parent.obj, name, None))
    return {item.name: item for item in (made if isinstance(made, list) else [made]) if item}


def copy_of(item: pytest.Item, collect: Callable[..., dict[str, pytest.Function]] = _collect_again) -> pytest.Item:
    """pytest has no public way to run an item twice."""
    if not isinstance(item, pytest.Function):
        raise BadInput(f"only test functions can be run again, and {item.nodeid} is a {type(item).__name__}")
    if item.cls and issubclass(item.cls, unittest.TestCase):
        copy = type(item).from_parent(item.parent, name=item.name)
    elif found := collect(item.parent, item.originalname).get(item.name):
        copy = found
    else:
        raise BadInput(f"{item.nodeid} cannot be run again: collected a second time, it has another name")
    copy.own_markers[:] = item.own_markers  # With those that hooks have added since.
    copy.stash[SPEC], copy.stash[STATE] = item.stash[SPEC], SpecState()
    return copy
