"""Which specs run, and in what order."""

import hashlib
import random
import re
from collections.abc import Iterable
from dataclasses import replace

import pytest

from kubeproof.errors import BadInput
from kubeproof.plugin.collection.claims import target_for
from kubeproof.plugin.collection.marker import SPEC, Spec
from kubeproof.plugin.collection.repeating import repeated
from kubeproof.plugin.run import REPETITION, RUN, SHARD, is_rule, uses_kube
from kubeproof.settings import Settings
from kubeproof_reports.results import Shard


def choose(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leave in `items` the specs that are to run, in their order."""
    run = config.stash[RUN]
    refuse_repeated_ids(items)
    chosen = {item for item in items if is_selected(item.stash[SPEC], run.settings)}
    if run.settings.shard:
        chosen = share_of(config, chosen, run.settings.shard)
    if dropped := [item for item in items if item not in chosen]:
        items[:] = [item for item in items if item in chosen]
        config.hook.pytest_deselected(items=dropped)
    bind_to_modules(items)
    if run.settings.repeat > 1:
        items[:] = repeated(items, run.settings.repeat)
    arrange(items, run.seed if run.settings.out or run.settings.seed is not None else None)


def is_selected(spec: Spec, settings: Settings) -> bool:
    def matches(pattern: str) -> bool:
        return any(re.search(pattern, text) for text in (spec.id, spec.base_id, spec.name))

    return (settings.focus is None or matches(settings.focus)) and not (settings.skip and matches(settings.skip))


def share_of(config: pytest.Config, selected: Iterable[pytest.Item], wanted: str) -> set[pytest.Item]:
    """The shards take the specs in turn, in an order that depends on nothing but the specs themselves."""
    run, ordered = config.stash[RUN], sorted(selected, key=_shard_order)
    specs = [item.stash[SPEC] for item in ordered]
    target = target_for(specs, run.settings.target, config.rootpath, config.invocation_params.dir)
    index, count = map(int, wanted.split("/"))
    shard = Shard(
        index=index,
        count=count,
        target=f"{target.name} sha256:{hashlib.sha256(target.path.read_bytes()).hexdigest()}" if target else None,
        selection=[spec.id for spec in specs],
        divided=[item.stash[SPEC].id for item in ordered if is_rule(item)],
    )
    run.shard.update(shard.model_dump())
    getattr(config, "workeroutput", {})[SHARD] = run.shard
    share = set(shard.share)
    return {item for item in ordered if item.stash[SPEC].id in share}


def _shard_order(item: pytest.Item) -> tuple[bool, bool, str, str, str]:
    """Specs that cost alike lie together, so that each shard gets its part of them."""
    spec = item.stash[SPEC]
    return spec.serial, item.get_closest_marker("slow") is not None, spec.configuration, spec.suite or "", spec.id


def bind_to_modules(items: list[pytest.Item]) -> None:
    """The specs of a module that has a `module_kube` all run in its environment, so they must need the same."""
    for item in filter(is_rule, items):  # One run of the engine judges them all.
        item.stash[SPEC] = replace(item.stash[SPEC], module=item.nodeid.partition("::")[0])
    by_module: dict[str, list[pytest.Item]] = {}
    for item in filter(uses_kube, items):
        by_module.setdefault(item.nodeid.partition("::")[0], []).append(item)
    for module, members in by_module.items():
        if any("module_kube" in getattr(item, "fixturenames", ()) for item in members):
            if len(configurations := sorted({item.stash[SPEC].configuration for item in members})) > 1:
                raise BadInput(
                    f"the tests of {module} share `module_kube`, and so one operator, but ask for the configurations "
                    f"{' and '.join(configurations)}; give each configuration a module of its own"
                )
            serial = any(item.stash[SPEC].serial for item in members)
            for item in members:
                item.stash[SPEC] = replace(item.stash[SPEC], serial=serial, module=module)


def arrange(items: list[pytest.Item], seed: int | None) -> None:
    """Shuffle the specs, if there is a seed, and group those that can share the operator. Other tests stay put."""
    slots = [index for index, item in enumerate(items) if uses_kube(item)]
    specs = [items[index] for index in slots]
    if seed is not None:
        # Each draws its own place, so that a narrower selection keeps the order of the run it replays.
        specs.sort(key=lambda item: _random_place(seed, item))
    specs.sort(key=lambda item: _group(item.stash[SPEC]))
    for index, item in zip(slots, specs, strict=True):
        items[index] = item


def refuse_repeated_ids(items: list[pytest.Item]) -> None:
    seen: dict[str, str] = {}
    for item in items:
        if (first := seen.setdefault(item.stash[SPEC].id, item.nodeid)) != item.nodeid:
            raise BadInput(f"{first} and {item.nodeid} have the same id, {item.stash[SPEC].id}")


def _random_place(seed: int, item: pytest.Item) -> tuple[float, float]:
    repetition = item.stash.get(REPETITION, 1)  # Each run of a repeated spec gets other neighbours.
    own_seed = f"{seed}/{item.stash[SPEC].id}" + (f"/{repetition}" if repetition > 1 else "")
    # A slow spec that started last would keep the other workers waiting.
    place, module = (
        random.Random(own_seed).uniform(0, 0.5 if item.get_closest_marker("slow") else 1),
        item.stash[SPEC].module,
    )
    place += item.get_closest_marker("open_ended") is not None
    return random.Random(f"{seed}/{module}").uniform(0, 0.5) if module else place, place


def _group(spec: Spec) -> tuple[bool, str, bool]:
    return spec.configuration != "default", spec.configuration, spec.serial
