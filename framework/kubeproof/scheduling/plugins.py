"""Calling a user's plugin, and noticing what the scheduler would hide."""

import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kubeproof.api import Object, name_of
from kubeproof.errors import BadInput, KubeproofError

MAX_SCORE = 10
SCALE = 10
"""The scheduler stretches an extender's 0 to 10 to its own plugins' 0 to 100."""


class PluginFailed(KubeproofError):
    """A scheduler plugin raised, hung, gave an answer that is none, or was passed over."""


class Plugin:
    """Any object with `filter(pod, node)`, `score(pod, node)` or both, and perhaps a `weight` and a `name`."""

    def __init__(self, instance: Any) -> None:
        if isinstance(instance, type):
            raise BadInput(f"a plugin is an instance: write {instance.__name__}() for {instance.__name__}")
        self.name = str(getattr(instance, "name", type(instance).__name__))
        self.weight = getattr(instance, "weight", 1)
        self.filters, self.scores = (callable(getattr(instance, verb, None)) for verb in ("filter", "score"))
        methods = [inspect.unwrap(getattr(instance, verb)) for verb in ("filter", "score") if hasattr(instance, verb)]
        self.files = {Path(each.__code__.co_filename) for each in methods if hasattr(each, "__code__")}
        """Where its methods are written."""
        self._instance = instance
        if not self.filters and not self.scores:
            raise BadInput(f"the plugin {self.name} has neither filter(pod, node) nor score(pod, node)")
        if type(self.weight) is not int or self.weight < 1:
            raise BadInput(f"the weight of {self.name} must be a positive integer, not {self.weight!r}")

    def filter(self, pod: Object, nodes: list[Object], seconds: float) -> dict[str, str | None]:
        def is_verdict(answer: object) -> bool:
            return answer is None or (isinstance(answer, str) and bool(answer))

        return self._ask("filter", pod, nodes, seconds, is_verdict, "None to let a node pass, or a reason to reject it")

    def score(self, pod: Object, nodes: list[Object], seconds: float) -> dict[str, int]:
        def is_score(answer: object) -> bool:
            return type(answer) is int and 0 <= answer <= MAX_SCORE

        return self._ask("score", pod, nodes, seconds, is_score, f"an integer from 0 to {MAX_SCORE}")

    def _ask(
        self,
        verb: str,
        pod: Object,
        nodes: list[Object],
        seconds: float,
        is_valid: Callable[[object], bool],
        valid: str,
    ) -> dict[str, Any]:
        answers: list[object] = []
        raised: list[BaseException] = []

        def ask_about_each() -> None:
            try:
                for node in nodes:
                    answers.append(getattr(self._instance, verb)(pod, node))
            except BaseException as error:  # Even sys.exit() is the plugin's error.
                raised.append(error)

        def failure(index: int, what: str) -> PluginFailed:
            return PluginFailed(f"{self.name}.{verb}({name_of(pod)}, {name_of(nodes[index])}) {what}".rstrip())

        thread = threading.Thread(target=ask_about_each, name=f"plugin {self.name}", daemon=True)
        thread.start()
        thread.join(seconds)
        frame, done = sys._current_frames().get(thread.ident or 0), len(answers)
        if raised:
            raise failure(done, f"raised:\n{describe_error(raised[0])}")
        if done < len(nodes):
            where = _users(traceback.extract_stack(frame)) if frame else ""
            raise failure(done, f"hangs: {done} of {len(nodes)} nodes took {seconds:g} s, and it is now at:\n{where}")
        for index, answer in enumerate(answers):
            if not is_valid(answer):
                raise failure(index, f"returned {answer!r}; it must return {valid}")
        return {name_of(node): answer for node, answer in zip(nodes, answers, strict=True)}


def as_plugins(instances: Sequence[object]) -> list[Plugin]:
    plugins = [Plugin(instance) for instance in instances]
    names = [plugin.name for plugin in plugins]
    for index, plugin in enumerate(plugins):
        if earlier := names[:index].count(plugin.name):
            plugin.name += f"#{earlier + 1}"
    return plugins


def describe_error(error: BaseException) -> str:
    """Its traceback, from where the user's code begins."""
    return _users(traceback.extract_tb(error.__traceback__)) + "".join(traceback.format_exception_only(error)).rstrip()


def _users(frames: traceback.StackSummary) -> str:
    plumbing = ("/threading.py", "/scheduling/plugins.py", "/scheduling/loading.py", "<frozen ", "/importlib/")
    return "".join(traceback.format_list([each for each in frames if not any(p in each.filename for p in plumbing)]))
