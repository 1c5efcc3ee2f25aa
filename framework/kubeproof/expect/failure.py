"""A check that did not hold."""

import time


class ExpectationFailed(AssertionError):
    """What a failed check raises."""

    def __init__(self, headline: str, details: list[str], ending: str, at: float | None = None) -> None:
        super().__init__("\n".join([headline, *(f"  {line}" for line in details), ending]))
        self.at = at or time.time()
        """When it went wrong, which for a block may be well before it was noticed."""


class Violation(ExpectationFailed):
    """Of an `always` or a `never`."""
