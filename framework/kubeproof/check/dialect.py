"""What a target file says to `check`."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt
from pydantic.alias_generators import to_camel

_Reason = Annotated[str, Field(min_length=1)]
_Counted = Annotated[str, Field(pattern=r"^(rules|cases|OP-\d\d)$")]


class Dialect(BaseModel, extra="forbid", alias_generator=to_camel):
    samples: list[Path] = Field(min_length=1)
    """Files, or folders of them."""
    examples: list[Path] = []
    """Files, or folders to search, with further resources from which values are taken."""
    budget: PositiveFloat = 300
    """How long the run may take."""
    patience: PositiveFloat = 5
    """How long an idle operator is given to react."""
    resync: PositiveFloat = 65
    """How long it is given to put right by itself what a restart puts right."""
    upgrade_from: Path | None = None
    """The target file of the previous release."""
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

    def why_accepted(self, *ids: str) -> str | None:
        """Given each way to write one id."""
        matching = (reason for each, reason in self.accept.items() for id in ids if re.fullmatch(_wildcard(each), id))
        return next(matching, None)

    def excludes(self, field: str) -> bool:
        return any(re.fullmatch(_wildcard(each) + r"([.\[].*)?", field) for each in (*self.exclude, *self.identity))


def _wildcard(pattern: str) -> str:
    return ".*".join(map(re.escape, pattern.split("*")))
