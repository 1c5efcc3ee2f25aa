"""The conformance suites, a folder each."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class DialectModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)
