"""The named stages of a spec."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import allure


@dataclass
class Step:
    """A context manager; used without `with`, it lasts until the next step."""

    title: str
    depth: int
    started: float = field(default_factory=time.time)
    ended: float | None = None
    failed: bool = False
    entered: bool = False
    error: BaseException | None = None
    _in_allure: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> None:
        self.entered = True
        self._in_allure.enter_context(allure.step(self.title))  # For those who pass pytest's own --alluredir.

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self.ended = time.time()
        self._in_allure.__exit__(kind, error, trace)
        self.error = error


class Steps:
    def __init__(self) -> None:
        self.all: list[Step] = []

    def begin(self, title: str) -> Step:
        unfinished = [step for step in self.all if step.ended is None]
        for step in unfinished:
            if not step.entered:
                step.ended = time.time()
        self.all.append(Step(title, depth=sum(step.entered for step in unfinished)))
        return self.all[-1]

    def blame(self, error: BaseException, at: float | None) -> Step | None:
        """Mark the steps in which an error arose, and return the innermost."""
        for step in self.all:
            passed_through = step.error is error or step.ended is None
            step.failed = passed_through if at is None else step.started <= at <= (step.ended or at)
        return next((step for step in reversed(self.all) if step.failed), None)
