"""The format of results.json, version 1."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

Outcome: TypeAlias = Literal["passed", "failed", "error", "skipped", "unsupported", "known_failure"]
Verdict: TypeAlias = Literal["passed", "failed", "interrupted", "error", "bad_usage", "nothing_passed"]

EXIT_STATUS: dict[Verdict, int] = {
    "passed": 0,
    "failed": 1,
    "interrupted": 2,
    "error": 3,
    "bad_usage": 4,
    "nothing_passed": 5,
}


class StepResult(BaseModel):
    title: str
    depth: int
    started: float
    seconds: float
    failed: bool


class Moment(BaseModel):
    at: float
    kind: Literal["created", "changed", "deleted", "gap", "fault", "failure"]
    object: str | None = None
    """Such as "Pod web-0"; None for what concerns the whole spec."""
    text: str


class Requests(BaseModel):
    verb: str
    resource: str
    count: int
    refused: int


class Trial(BaseModel):
    """One fault tried on one spec."""

    fault: str
    """As `--fault` takes it."""
    sentence: str
    outcome: Literal["survived", "finding", "not_fired", "not_reproduced", "inconclusive"]
    seconds: float
    detail: str | None = None


class SpecResult(BaseModel):
    id: str
    name: str
    suite: str | None = None
    level: str | None = None
    feature: str | None = None
    requirement: str | None = None
    outcome: Outcome
    started: float
    """Seconds since the epoch."""
    seconds: float
    reason: str | None = None
    """Why it was skipped or unsupported, or the declared reason of a known failure."""
    message: str | None = None
    """The failure, as the terminal shows it."""
    causes: list[str] = []
    """The likely causes of the failure, the most telling first."""
    steps: list[StepResult] = []
    timeline: list[Moment] = []
    """Of a failure only."""
    requests: list[Requests] = []
    """The operator's, if it ran as a process."""
    hot_loops: list[str] = []
    trials: list[Trial] = []
    attachments: list[str] = []
    """Relative to the folder of results.json."""


class Operator(BaseModel):
    name: str
    version: str | None
    run_as: str
    digest: str | None = None
    """The sha256 of the binary or image that was really tested."""


class Environment(BaseModel):
    cluster: str
    kubernetes: str
    real_containers: bool
    operator: Operator | None


class Results(BaseModel):
    version: Literal[1] = 1
    kubeproof: str
    run: str
    seed: int
    started: datetime
    seconds: float
    verdict: Verdict
    reason: str | None = None
    """What went wrong with the run as a whole."""
    environment: Environment | None = None
    selected: int
    """More than there are specs, if the run was cut short."""
    specs: list[SpecResult]

    @classmethod
    def load(cls, file: Path) -> Self:
        return cls.model_validate_json(file.read_bytes())

    def counts(self) -> Counter[Outcome]:
        return Counter(spec.outcome for spec in self.specs)
