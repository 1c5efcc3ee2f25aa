"""What a target file says to this suite."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PositiveFloat
from pydantic.alias_generators import to_camel

_Reason = Annotated[str, Field(min_length=1)]


class Dialect(BaseModel, extra="forbid", alias_generator=to_camel):
    samples: list[Path] = Field(min_length=1)
    """Files, or folders of them."""
    budget: PositiveFloat = 300
    """Every rule is tried once. After this many seconds of the run, no further field or fault is."""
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
    only: str | None = None
    """The one case to try, for a replay."""

    def why_accepted(self, id: str) -> str | None:
        return next((reason for pattern, reason in self.accept.items() if re.fullmatch(_wildcard(pattern), id)), None)

    def excludes(self, field: str) -> bool:
        return any(re.fullmatch(_wildcard(pattern) + r"([.\[].*)?", field) for pattern in self.exclude)


def _wildcard(pattern: str) -> str:
    return ".*".join(map(re.escape, pattern.split("*")))
