"""What a target file says to `check`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator
from pydantic.alias_generators import to_camel

_Reason = Annotated[str, Field(min_length=1)]
_Counted = Annotated[str, Field(pattern=r"^(rules|cases|OP-\d\d)$")]


KEY, VALUE = "<key>", "<value>"
_BUDGET, _BUDGET_WITH_OPERANDS = 300, 600
_BUDGET_AGAINST = 60


class Data(BaseModel, extra="forbid", frozen=True):
    """Two commands, which are run in the operand's pods."""

    write: tuple[str, ...] = Field(min_length=1)
    """It stores <value>, under <key> if it has that."""
    read: tuple[str, ...] = Field(min_length=1)
    """It prints what is stored."""
    container: str | None = None
    """The default is kubectl's."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if VALUE not in " ".join(self.write):
            raise ValueError(f"write must have {VALUE} in it")
        if VALUE in " ".join(self.read):
            raise ValueError(f"read must not have {VALUE} in it, or it could print what was never stored")
        return self


class Dialect(BaseModel, extra="forbid", alias_generator=to_camel):
    samples: list[Path] = Field(min_length=1)
    """Files, or folders of them."""
    examples: list[Path] = []
    """Files, or folders to search, with further resources from which values are taken."""
    operands: Literal["auto", "real", "simulated"] = "auto"
    """Whether the sample's pods really run on the local cluster. With auto they do if the operator needs that."""
    data: Data | None = None
    """How to store a value in the operand, and to read it back."""
    budget: PositiveFloat | None = None
    """How long the run may take. The default is 300 s, 60 s against another build, or 600 s with real operands."""
    patience: PositiveFloat = 5
    """How long an idle operator is given to react."""
    resync: PositiveFloat = 65
    """How long it is given to put right by itself what a restart puts right."""
    upgrade_from: Path | None = None
    """The target file of the previous release."""
    against: Path | None = None
    """The build that this one is compared with: its target file, its binary or its image archive."""
    accept: dict[str, _Reason] = {}
    """By a finding's id."""
    exclude: dict[str, _Reason] = {}
    """By a field's path, which stands for all below it too."""
    values: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """By a field's path, what to edit it to."""
    identity: list[str] = []
    """The fields that tell one resource from another. They are never edited, and a second sample gets other values."""
    ready: str | None = Field(None, min_length=1)
    """The type of the condition that means ready, or FIELD=VALUE for a field of the status."""
    minimum: dict[_Counted, PositiveInt] = {}
    """How many rules, cases, or cases of one rule must be judged for the run to pass."""
    findings: Path | None = None
    """A folder of stored findings, which are replayed first."""
    environments: PositiveInt | None = None
    """At most so many clusters are used at once."""
    only: str | None = None
    """The one case to try, for a replay."""

    def seconds(self, *, runs_operands: bool) -> float:
        """The budget. A replay is there to be decided, so it gets at least the default."""
        usual = _BUDGET_WITH_OPERANDS if runs_operands else _BUDGET_AGAINST if self.against else _BUDGET
        return max(self.budget or 0, usual) if self.only else self.budget or usual

    def why_accepted(self, *ids: str) -> str | None:
        """Given each way to write one id."""
        matching = (reason for each, reason in self.accept.items() for id in ids if re.fullmatch(_wildcard(each), id))
        return next(matching, None)

    def excludes(self, field: str) -> bool:
        return any(re.fullmatch(_wildcard(each) + r"([.\[].*)?", field) for each in (*self.exclude, *self.identity))


def _wildcard(pattern: str) -> str:
    return ".*".join(map(re.escape, pattern.split("*")))
