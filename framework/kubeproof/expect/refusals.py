"""Expecting the API server, or an operator's webhook, to refuse a write."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubeproof.api import ApiError
from kubeproof.expect.failure import ExpectationFailed


@contextmanager
def refused(naming: str) -> Iterator[None]:
    """The write in the block is refused, with a message that holds `naming` in any letter case.

    The status code is no guide: some operators deny with 500, which is also the code of a webhook that is down.
    """
    __tracebackhide__ = True
    headline = f"Expected the write to be refused, with a message that names {naming}:"
    try:
        yield
    except ApiError as error:
        if "failed calling webhook" in error.message or naming.lower() not in error.message.lower():
            raise ExpectationFailed(headline, [error.message], "It was refused for another reason.") from None
    else:
        raise ExpectationFailed(headline, [], "It was accepted.")
