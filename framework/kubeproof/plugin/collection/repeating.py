"""--repeat: further items for each spec, under the same node id, so that its id and its replay stay as they are."""

import unittest
from functools import cache

import pytest

from kubeproof.errors import BadInput
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import REPETITION
from kubeproof.plugin.running.state import STATE, SpecState


def repeated(items: list[pytest.Item], times: int) -> list[pytest.Item]:
    collect_again = cache(_collect_again)  # One call yields all of a function's parameters.
    runs: list[pytest.Item] = []
    for item in items:
        if not isinstance(item, pytest.Function):
            raise BadInput(f"--repeat repeats only test functions, and {item.nodeid} is a {type(item).__name__}")
        item.stash[REPETITION] = 1
        runs.append(item)
        for repetition in range(2, times + 1):
            if item.cls and issubclass(item.cls, unittest.TestCase):
                twin = type(item).from_parent(item.parent, name=item.name)
            elif found := collect_again(item.parent, item.originalname, repetition).get(item.name):
                twin = found
            else:
                raise BadInput(f"--repeat cannot repeat {item.nodeid}: collected again, it has another name")
            twin.own_markers[:] = item.own_markers  # With those that hooks have added since.
            twin.stash[SPEC], twin.stash[STATE], twin.stash[REPETITION] = item.stash[SPEC], SpecState(), repetition
            runs.append(twin)
    return runs


def _collect_again(parent: pytest.Module | pytest.Class, name: str, _repetition: int) -> dict[str, pytest.Function]:
    made = parent.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=getattr(parent.obj, name, None))
    return {item.name: item for item in (made if isinstance(made, list) else [made]) if item}
