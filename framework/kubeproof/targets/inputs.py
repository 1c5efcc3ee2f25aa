"""The files that a run reads, which clearing its --out must spare."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from kubeproof.errors import KubeproofError
from kubeproof.settings import Settings
from kubeproof.targets.target import load_target, locate_target, with_dialects


def inputs_of(settings: Settings, arguments: Iterable[str]) -> Iterator[Path]:
    """Any text of the target file may be a path. To spare too much does no harm."""
    yield from (Path(each.partition("::")[0]) for each in arguments)
    with contextlib.suppress(KubeproofError):  # The run itself will say what is wrong with it.
        yield (path := locate_target(settings.target or "bundled"))
        target = with_dialects(load_target(path), settings.dialect)
        for text in _texts_in(target.file.model_dump(exclude={"implementation"})):
            with contextlib.suppress(ValueError, OSError, RuntimeError):  # It is no path.
                if (named := target.resolve(text)).exists():
                    yield named


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)
