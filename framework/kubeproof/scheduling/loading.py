"""Making a plugin from `file.py:Class` and its arguments."""

import importlib
import inspect
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubeproof.errors import BadInput
from kubeproof.scheduling.plugins import describe_error

_PLAIN_TYPES: Mapping[object, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (int, float), str: (str,)}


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
        raise BadInput(f"cannot load {source}:\n{describe_error(error)}") from None
    classes = {key: value for key, value in names.items() if isinstance(value, type)}
    if name not in classes:
        raise BadInput(f"{source} has no class {name}; it has {', '.join(classes) or 'none'}")
    return classes[name]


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
        parameter = signature.parameters.get(name)
        kind = parameter and (
            type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
        )
        if type(value) not in _PLAIN_TYPES.get(kind, (type(value),)):
            raise BadInput(f"{name} of {plugin.__name__} must be a {getattr(kind, '__name__', kind)}, not {value!r}")
    try:
        instance = plugin(**arguments)
        if weight is not None:
            instance.weight = weight
    except Exception as error:
        raise BadInput(f"cannot make a {plugin.__name__}:\n{describe_error(error)}") from None
    return instance
