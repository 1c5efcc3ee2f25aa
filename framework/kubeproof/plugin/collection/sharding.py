"""--shard: one machine's share of the selected specs."""

import hashlib
from collections.abc import Iterable

import pytest

from kubeproof.plugin.collection import claims
from kubeproof.plugin.collection.marker import SPEC
from kubeproof.plugin.run import RUN, SHARD
from kubeproof_reports.results import Shard


def share_of(config: pytest.Config, selected: Iterable[pytest.Item], wanted: str) -> set[pytest.Item]:
    """The specs are dealt out like cards, in an order that depends on nothing but the specs themselves."""
    run, deck = config.stash[RUN], sorted(selected, key=_place)
    specs = [item.stash[SPEC] for item in deck]
    target = claims.target_for(specs, run.settings.target, config.rootpath, config.invocation_params.dir)
    index, count = map(int, wanted.split("/"))
    shard = Shard(
        index=index,
        count=count,
        target=f"{target.name} sha256:{hashlib.sha256(target.path.read_bytes()).hexdigest()}" if target else None,
        selection=[spec.id for spec in specs],
    )
    run.shard.update(shard.model_dump())
    getattr(config, "workeroutput", {})[SHARD] = run.shard
    share = set(shard.share)
    return {item for item in deck if item.stash[SPEC].id in share}


def _place(item: pytest.Item) -> tuple[bool, bool, str, str, str]:
    """Specs that cost alike lie together, so that each shard gets its part of them."""
    spec = item.stash[SPEC]
    return spec.serial, item.get_closest_marker("slow") is not None, spec.configuration, spec.suite or "", spec.id
