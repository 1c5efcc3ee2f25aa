"""What specs have told the simulation to hold back."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

K = TypeVar("K", bound=Hashable)
Thing: TypeAlias = Literal["image", "volume", "address", "node"]
Retry: TypeAlias = tuple[Callable[..., None], Hashable]


@dataclass(frozen=True)
class Withholding:
    thing: Thing
    name: str | None
    """Of the image, claim, Service or node. None stands for all."""
    tokens: tuple[str, ...] = ()
    """It applies in the namespaces whose names hold one of these,"""
    namespaces: tuple[str, ...] = ()
    """and in these."""

    def covers(self, thing: Thing, name: str, namespace: str | None) -> bool:
        applies = namespace is None or namespace in self.namespaces or any(each in namespace for each in self.tokens)
        return thing == self.thing and self.name in (None, name) and applies


class Withheld:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._retries: dict[Withholding, set[Retry]] = {}

    def add(self, withholding: Withholding) -> None:
        with self._changed:
            self._retries.setdefault(withholding, set())

    def remove(self, withholding: Withholding, timeout: float) -> bool:
        """Returns whether it held anything up. If it has not yet, that is waited for this long."""
        with self._changed:
            self._changed.wait_for(lambda: self._retries.get(withholding), timeout)
            retries = self._retries.pop(withholding, set())
        for retry, key in retries:
            retry(key)
        return bool(retries)

    def holds(self, thing: Thing, name: str, namespace: str | None, retry: Callable[[K], None], key: K) -> bool:
        """If it does, `retry` is called with `key` when that ends."""
        with self._changed:
            covering = [retries for each, retries in self._retries.items() if each.covers(thing, name, namespace)]
            for retries in covering:
                retries.add((retry, key))
                self._changed.notify_all()
        return bool(covering)
