"""One place in a CRD's schema, with the value that a sample has there."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kubeproof.api import Object
from kubeproof.check.state import dotted


@dataclass(frozen=True, eq=False)
class SchemaNode:
    path: tuple[str | int, ...]
    schema: Object
    current: Any = None
    is_open: bool = field(default=False, kw_only=True)
    """The CRD lets anything through here, and the schema is a guess from the sample."""

    @cached_property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def key(self) -> str:
        """The last name in its path."""
        return next(step for step in reversed(self.path) if isinstance(step, str))

    @property
    def mark(self) -> int:
        """Goes into its values, so that they can be recognised in a child."""
        return 100 + zlib.crc32(self.name.encode()) % 898

    @property
    def usual(self) -> Any:
        return self.schema.get("default") if self.current is None else self.current
