"""One measured figure, against its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    what: str
    samples: Sequence[float]
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def value(self) -> float:
        return median(self.samples)

    @property
    def is_missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        parts = [f"{self.what}: {self.value:.3g} {self.unit}"]
        if len(self.samples) > 1:
            parts.append(f"the median of {len(self.samples)}, from {min(self.samples):.3g} to {max(self.samples):.3g}")
        for bound, limit in (("at most", self.at_most), ("at least", self.at_least)):
            if limit is not None:
                parts.append(f"{'MISSES' if self.is_missed else 'meets'} its target of {bound} {limit:g}")
        return "; ".join(parts)
