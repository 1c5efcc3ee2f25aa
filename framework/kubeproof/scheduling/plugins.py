"""Loading and calling a user's plugin, and noticing what the scheduler would hide."""

import importlib
import inspect
import runpy
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kubeproof.api import Object, name_of
from kubeproof.errors import BadInput, KubeproofError

MAX_SCORE = 10
SCALE = 10
"""The scheduler stretches an extender's 0 to 10 to its own plugins' 0 to 100."""
_PLAIN_TYPES: Mapping[object, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (int, float), str: (str,)}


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

    def ask(self, verb: str, pod: Object, nodes: list[Object], seconds: float) -> dict[str, Any]:
        """The answers of its `filter` or its `score`, by node."""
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
            raise failure(done, f"raised:\n{_describe_error(raised[0])}")
        if done < len(nodes):
            where = _user_frames(traceback.extract_stack(frame)) if frame else ""
            raise failure(done, f"hangs: {done} of {len(nodes)} nodes took {seconds:g} s, and it is now at:\n{where}")
        for index, answer in enumerate(answers):
            if verb == "score" and not (type(answer) is int and 0 <= answer <= MAX_SCORE):
                raise failure(index, f"returned {answer!r}; it must return an integer from 0 to {MAX_SCORE}")
            if verb == "filter" and not (answer is None or (isinstance(answer, str) and answer)):
                valid = "None to let a node pass, or a reason to reject it"
                raise failure(index, f"returned {answer!r}; it must return {valid}")
        return {name_of(node): answer for node, answer in zip(nodes, answers, strict=True)}


def as_plugins(instances: Sequence[object]) -> list[Plugin]:
    plugins = [Plugin(instance) for instance in instances]
    names = [plugin.name for plugin in plugins]
    for index, plugin in enumerate(plugins):
        if earlier := names[:index].count(plugin.name):
            plugin.name += f"#{earlier + 1}"
    return plugins


def load_plugin(reference: str, arguments: Mapping[str, Any] | None = None, weight: int | None = None) -> object:
    """Make a plugin from file.py:Class or package.module:Class, with these arguments."""
    plugin, arguments = _load_class(reference), arguments or {}
    signature = inspect.signature(plugin)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise BadInput(f"{plugin.__name__} {error}; it takes {', '.join(signature.parameters) or 'none'}") from None
    for name, value in arguments.items():
        # `reverse=flase` would otherwise be true.
        declared = signature.parameters.get(name)
        kind = declared and (type(declared.default) if declared.annotation is declared.empty else declared.annotation)
        if type(value) not in _PLAIN_TYPES.get(kind, (type(value),)):
            raise BadInput(f"{name} of {plugin.__name__} must be a {getattr(kind, '__name__', kind)}, not {value!r}")
    try:
        instance = plugin(**arguments)
        if weight is not None:
            instance.weight = weight
    except Exception as error:
        raise BadInput(f"cannot make a {plugin.__name__}:\n{_describe_error(error)}") from None
    return instance


def _load_class(reference: str) -> type:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise BadInput(f"{reference!r} is not a plugin such as file.py:Class")
    path = Path(source).absolute()
    is_file = source.endswith(".py") or "/" in source
    if is_file and not path.is_file():
        raise BadInput(f"there is no plugin file {path}")
    try:
        if is_file:
            sys.path.append(str(path.parent))  # For the modules beside it.
        names = runpy.run_path(str(path), run_name="plugin") if is_file else vars(importlib.import_module(source))
    except Exception as error:
        raise BadInput(f"cannot load {source}:\n{_describe_error(error)}") from None
    classes = {key: value for key, value in names.items() if isinstance(value, type)}
    if name not in classes:
        raise BadInput(f"{source} has no class {name}; it has {', '.join(classes) or 'none'}")
    return classes[name]


def _describe_error(error: BaseException) -> str:
    """Its traceback, from where the user's code begins."""
    frames = _user_frames(traceback.extract_tb(error.__traceback__))
    return frames + "".join(traceback.format_exception_only(error)).rstrip()


def _user_frames(frames: traceback.StackSummary) -> str:
    ours = ("/threading.py", "/scheduling/plugins.py", "<frozen ", "/importlib/")
    return "".join(traceback.format_list([each for each in frames if not any(p in each.filename for p in ours)]))
