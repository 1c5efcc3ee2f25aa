"""What of an object, and of the surroundings, is not to be shown."""

import ast
import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pprint import pformat
from typing import Any

import kubeproof_reports
from kubeproof.api import Object
from kubeproof.api.documents import parse_documents, to_yaml
from kubeproof.errors import BadInput
from kubeproof.suites import registered_suites
from kubeproof.supervisor.secrecy import secrets_of
from kubeproof.system.redaction.finding import embedded_spans, holds_secret, secrets_in_environment
from kubeproof.system.redaction.plain import plain_in, without_generated
from kubeproof.system.redaction.redactor import REDACTED, Redactor
from kubeproof.system.redaction.shapes import between
from kubeproof.targets.target import Target


def redactor_for(target: Target | None) -> Redactor:
    """One that knows the secrets that the operator was started with, and may print."""
    redactor = Redactor(secrets_in_environment(os.environ), _own_words)
    if target:
        redactor.learn(secrets_of(target))
        # A replay command repeats these.
        dialects = [claim.dialect for claim in target.file.suites.values()]
        redactor.learn(without_generated(plain_in([str(target.path), dialects])))
    return redactor


def runnable_file(name: str, text: str, redactor: Redactor) -> str:
    """Redacted, with stand-ins in its manifests."""
    with contextlib.suppress(BadInput, SyntaxError, ValueError):  # It is not what its name says.
        if name.endswith((".yaml", ".yml")):
            documents = parse_documents(text.encode(), name)
            text = text if (made := redactor.with_stand_ins(documents)) == documents else to_yaml(*made)
        elif name.endswith(".json"):
            text = _json_with_stand_ins(text, redactor)
        elif name.endswith(".py"):
            text = _python_with_stand_ins(text, redactor)
    return redactor.text(text)


def runnable_command(line: str, redactor: Redactor) -> str:
    """Redacted, with stand-ins in each argument that is JSON, such as a patch, or a `--from-literal`."""
    with contextlib.suppress(ValueError):  # It is a sentence.
        for word in shlex.split(line):
            if word.startswith(("{", "[")):
                line = line.replace(shlex.quote(word), shlex.quote(_json_with_stand_ins(word, redactor)))
            elif literal := re.fullmatch(r"--from-literal=([^=]+)=(.*)", word):
                key, value = literal.groups()
                made = f"--from-literal={key}={redactor.with_stand_ins({key: value})[key]}"
                line = line.replace(shlex.quote(word), shlex.quote(made))
    return redactor.text(line)


def without_secrets(obj: Object) -> Object:
    """An object fit to show: a Secret, and a variable named like a password, lose their values however short."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    shown = {**obj, "metadata": metadata}
    if obj["kind"] == "Secret":
        if "annotations" in metadata:  # kubectl keeps a copy of the whole Secret in one.
            metadata["annotations"] = dict.fromkeys(metadata["annotations"], REDACTED)
        return shown | {"data": dict.fromkeys(obj.get("data") or {}, REDACTED)}
    if obj["kind"] == "ConfigMap":
        for field in obj.keys() & {"data", "binaryData"}:
            shown[field] = {key: _entry(key, value) for key, value in obj[field].items()}
        return shown
    return {key: _without_variables(value) for key, value in shown.items()}


def _entry(key: str, value: Any) -> Any:
    if holds_secret(key, value):
        return REDACTED
    return REDACTED.join(between(value, embedded_spans(value))) if isinstance(value, str) else value


def _json_with_stand_ins(text: str, redactor: Redactor) -> str:
    document = json.loads(text)
    return text if (made := redactor.with_stand_ins(document)) == document else json.dumps(made)


def _python_with_stand_ins(source: str, redactor: Redactor) -> str:
    for node, value in [*_literals(ast.parse(whole := source))]:
        if (made := redactor.with_stand_ins(value)) != value:
            old = str(ast.get_source_segment(whole, node))
            source = source.replace(old, pformat(made, sort_dicts=False) if "\n" in old else repr(made))
    return source


def _literals(node: ast.AST) -> Iterator[tuple[ast.AST, object]]:
    """The outermost dicts and lists that are plain data."""
    if isinstance(node, ast.Dict | ast.List):
        with contextlib.suppress(ValueError):
            yield node, ast.literal_eval(node)
            return
    for child in ast.iter_child_nodes(node):
        yield from _literals(child)


@cache
def _own_words() -> frozenset[str]:
    """Those of the source, which has every sentence. Read only once a Secret's value is a mere word."""
    packages = [Path(__file__).parents[1], Path(kubeproof_reports.__file__).parent]
    folders = [*packages, *(suite.folder for suite in registered_suites().values())]
    sources = (file.read_text("utf-8", "replace") for folder in folders for file in folder.rglob("*.py"))
    return frozenset(word for source in sources for word in re.findall(r"\b[A-Z]?[a-z]{3,15}\b", source))


def _without_variables(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_variables(each) for each in value]
    if not isinstance(value, dict):
        return value
    if holds_secret(value.get("name"), value.get("value")):
        return value | {"value": REDACTED}
    return {key: _without_variables(each) for key, each in value.items()}
