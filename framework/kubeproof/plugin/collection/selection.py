"""Which specs run, and in what order."""

import random
import re

import pytest

from kubeproof.errors import BadInput
from kubeproof.plugin.collection.marker import SPEC, Spec
from kubeproof.plugin.run import REPETITION, RUN, uses_kube
from kubeproof.settings import Settings


def choose(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leave in `items` the specs that are to run, in their order."""
    # Here, as they bring in the API client, and xdist's controller needs only the order from this module.
    from kubeproof.plugin.collection.repeating import repeated
    from kubeproof.plugin.collection.sharding import share_of

    run = config.stash[RUN]
    refuse_repeated_ids(items)
    chosen = {item for item in items if is_selected(item.stash[SPEC], run.settings)}
    if run.settings.shard:
        chosen = share_of(config, chosen, run.settings.shard)
    if dropped := [item for item in items if item not in chosen]:
        items[:] = [item for item in items if item in chosen]
        config.hook.pytest_deselected(items=dropped)
    if run.settings.repeat > 1:
        items[:] = repeated(items, run.settings.repeat)
    arrange(items, run.seed if run.settings.out or run.settings.seed is not None else None)


def is_selected(spec: Spec, settings: Settings) -> bool:
    def matches(pattern: str) -> bool:
        return any(re.search(pattern, text) for text in (spec.id, spec.base_id, spec.name))

    return (settings.focus is None or matches(settings.focus)) and not (settings.skip and matches(settings.skip))


def arrange(items: list[pytest.Item], seed: int | None) -> None:
    """Shuffle the specs, if there is a seed, and group those that can share the operator. Other tests stay put."""
    slots = [index for index, item in enumerate(items) if uses_kube(item)]
    specs = [items[index] for index in slots]
    if seed is not None:
        # Each draws its own place, so that a narrower selection keeps the order of the run it replays.
        specs.sort(key=lambda item: random.Random(_lot(seed, item)).uniform(0, _latest(item)))
    specs.sort(key=lambda item: _group(item.stash[SPEC]))
    for index, item in zip(slots, specs, strict=True):
        items[index] = item


def refuse_repeated_ids(items: list[pytest.Item]) -> None:
    seen: dict[str, str] = {}
    for item in items:
        if (first := seen.setdefault(item.stash[SPEC].id, item.nodeid)) != item.nodeid:
            raise BadInput(f"{first} and {item.nodeid} have the same id, {item.stash[SPEC].id}")


def _lot(seed: int, item: pytest.Item) -> str:
    """Each run of a repeated spec gets other neighbours."""
    repetition = item.stash.get(REPETITION, 1)
    return f"{seed}/{item.stash[SPEC].id}" + (f"/{repetition}" if repetition > 1 else "")


def _latest(item: pytest.Item) -> float:
    """A slow spec that started last would keep the other workers waiting."""
    return 0.5 if item.get_closest_marker("slow") else 1


def _group(spec: Spec) -> tuple[bool, str, bool]:
    return spec.configuration != "default", spec.configuration, spec.serial
