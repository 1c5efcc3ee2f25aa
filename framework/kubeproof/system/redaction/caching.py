"""Most texts in an object come again in each of its versions, and in its neighbours."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")
_LONGEST = 500  # So that the cache stays small.


def remembered(function: Callable[[str], T]) -> Callable[[str], T]:
    cached = lru_cache(maxsize=8192)(function)

    @wraps(function)
    def answer(text: str) -> T:
        return cached(text) if len(text) <= _LONGEST else function(text)

    return answer
