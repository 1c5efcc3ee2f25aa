"""A check that did not hold."""

import time
from collections.abc import Iterable

from kubeproof_reports.results import Detail, Failure
from kubeproof_reports.screen import message_of


class ExpectationFailed(AssertionError):
    """What a failed check raises."""

    def __init__(self, headline: str, details: Iterable[Detail | str], ending: str, at: float | None = None) -> None:
        seen = [Detail(text=each) if isinstance(each, str) else each for each in details]
        self.failure = Failure(headline=headline, details=seen, ending=ending)
        super().__init__("\n".join(line.text for line in message_of(self.failure)))
        self.at = at or time.time()
        """When it went wrong, which for a block may be well before it was noticed."""


class Violation(ExpectationFailed):
    """Of an `always` or a `never`."""
