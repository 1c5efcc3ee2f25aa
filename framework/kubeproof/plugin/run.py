"""What the controller and all its workers agree on."""

import os
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pytest

from kubeproof.settings import Settings
from kubeproof.supervisor.location import STARTED_RUN, new_run_id
from kubeproof_reports.output import default_folder

RUN = pytest.StashKey["Run"]()
REPORTED = "kubeproof"
"""The attribute of a test report that carries our plain data from a worker to the controller."""
SHARD = "kubeproof-shard"
"""The key of a worker's output that carries `Run.shard`."""
REPETITION = pytest.StashKey[int]()
"""Which of its spec's runs an item is, from 1. Only --repeat sets it."""


@dataclass(frozen=True)
class Run:
    id: str
    seed: int
    owner_pid: int
    out: Path
    """Without --kube-out, only failure dumps go there."""
    settings: Settings
    shard: dict[str, Any] = field(default_factory=dict)
    """The fields of results.Shard. Collection fills it, and xdist's workers hand it to the controller as they end."""

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        settings = Settings.parsed(config.option)
        if shared := getattr(config, "workerinput", {}).get("kubeproof"):
            return cls(shared["id"], shared["seed"], shared["owner_pid"], Path(shared["out"]), settings)
        run_id = os.environ.pop(STARTED_RUN, None) or new_run_id()
        seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
        out = Path(settings.out) if settings.out else default_folder(config.invocation_params.dir)
        return cls(run_id, seed, os.getpid(), out, settings)

    def settings_for(self, target: Path | None) -> Settings:
        """The supervisor's, once collection has shown which target is meant."""
        return replace(self.settings, target=str(target) if target else None)

    def for_workers(self) -> dict[str, Any]:
        return {"id": self.id, "seed": self.seed, "owner_pid": self.owner_pid, "out": str(self.out)}


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def worker_name(config: pytest.Config) -> str:
    return str(getattr(config, "workerinput", {}).get("workerid", "main"))


def uses_pool_scheduler(config: pytest.Config) -> bool:
    """In xdist's controller. Plain `pytest -n` keeps xdist's own, and Allure would report our placeholders."""
    settings, option = config.stash[RUN].settings, vars(config.option)
    is_ours = bool(settings.out or settings.injects_faults)
    return is_ours and option.get("dist") == "load" and not option.get("allure_report_dir")


def is_rule(item: pytest.Item) -> bool:
    """Whether the engine of `check` judges it."""
    return "judge_rule" in getattr(item, "fixturenames", ())


def uses_kube(item: pytest.Item) -> bool:
    return "kube" in getattr(item, "fixturenames", ())
