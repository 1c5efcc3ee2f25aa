"""Sharing the run's time among the rules that could go on trying for ever."""

import math
import time
from pathlib import Path

_ENDING_SECONDS = 40  # For the trials under way, their confirmation, and the reports.


class Budget:
    def __init__(self, folder: Path, name: str, rules: int, deadline: float) -> None:
        """`folder` is shared by the run's workers, and `rules` is how many such rules the run has."""
        self._folder = folder
        self._name = name
        self._rules = rules
        self._deadline = deadline - _ENDING_SECONDS
        self._began = time.time()
        (folder / f"{name}.begun").touch()

    def end(self) -> None:
        (self._folder / f"{self._name}.ended").touch()

    def seconds_left(self) -> float:
        """Rules that have not begun are waiting for an environment, such as this one's."""
        begun, ended = (len([*self._folder.glob(f"*.{state}")]) for state in ("begun", "ended"))
        turns = 1 + math.ceil(max(self._rules - begun, 0) / max(begun - ended, 1))
        return self._began + (self._deadline - self._began) / turns - time.time()
