"""What a run is asked to do. One table serves `kubeproof` (as --NAME) and pytest (as --kube-NAME)."""

import json
import math
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field, dataclass, field, fields
from os.path import abspath
from typing import Any, Self

from kubeproof.errors import BadInput
from kubeproof.timeouts import Timeouts, known_name

SUITE_FAULT_SECONDS = 280
DEFAULT_WORKLOAD_IMAGE = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"
_CLUSTERS = ["local", "kind", "existing", "auto"]
_WAYS_TO_RUN = ["process", "pods", "installed", "manual"]


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
    return text


def positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a positive number")


def _named_timeout(text: str) -> str:
    name, _, seconds = text.partition("=")
    try:
        known_name(name)
    except BadInput as error:
        raise ArgumentTypeError(str(error)) from None
    positive(seconds)
    return text


def _version(text: str) -> str:
    if not re.fullmatch(r"v?\d+\.\d+(\.\d+)?", text):
        raise ArgumentTypeError(f"{text!r} is not a version such as 1.34 or 1.34.3")
    return text.removeprefix("v")


def _shard(text: str) -> str:
    parts = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise ArgumentTypeError(f"{text!r} is not a shard such as 2/3: the first is 1/N and the last N/N")
    return text


def _times(text: str) -> int:
    if not (text.isdecimal() and int(text) >= 1):
        raise ArgumentTypeError(f"{text!r} is not a number of times, from 1 up")
    return int(text)


def _size(text: str) -> str:
    if not re.fullmatch(r"0|[0-9]+(\.[0-9]+)?[MGT]i?", text):
        raise ArgumentTypeError(f"{text!r} is not an amount of memory such as 3G, 2500Mi or 0")
    return text


def _dialect_field(text: str) -> str:
    name, _, value = text.partition("=")
    try:
        json.loads(value)
        if re.fullmatch(r"[^.]+\.[^.]+", name):
            return text
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not SUITE.FIELD=JSON, such as operator.budget=60")


def _option(group: str, text: str, metavar: str | None = None, *, default: object = None, **argparse: Any) -> Any:
    """A field of Settings, with what argparse needs to know of its flag."""
    metadata = {"group": group, "argparse": {"help": text, **argparse} | ({"metavar": metavar} if metavar else {})}
    if argparse.get("action") == "append":
        return field(default_factory=list, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    cluster: str = _option("cluster", "where to run (default: local)", default="local", choices=_CLUSTERS)
    kubernetes_version: str | None = _option("binaries", "local: the version to fetch", "X.Y[.Z]", type=_version)
    assets: str | None = _option(
        "binaries", "a folder of binaries to use (default: $KUBEBUILDER_ASSETS)", "DIR", type=abspath
    )
    node_image: str | None = _option("cluster", "kind: the node image", "IMAGE")
    cluster_name: str | None = _option("cluster", "kind: use or create the cluster of this name, and keep it", "NAME")
    kubeconfig: str | None = _option(
        "connection", "existing: the kubeconfig (default: as kubectl)", "FILE", type=abspath
    )
    context: str | None = _option("connection", "existing: the context", "NAME")
    workload_image: str = _option(
        "cluster", "the image that the specs' pods run; any busybox will do", "IMAGE", default=DEFAULT_WORKLOAD_IMAGE
    )
    target: str | None = _option("operator", "the operator under test", "FILE|bundled")
    run_as: str | None = _option(
        "operator", "how to run it; manual prepares everything for a process that you start", choices=_WAYS_TO_RUN
    )
    webhook_host: str | None = _option("operator", "an address of this machine that the API server can reach", "HOST")
    dialect: list[str] = _option(  # noqa: RUF009
        "dialect", "set a field of a suite's dialect", "SUITE.FIELD=JSON", type=_dialect_field, action="append"
    )
    timeout_scale: float = _option("time", "multiply every timeout", "FACTOR", default=1.0, type=positive)
    timeout: list[str] = _option("time", "set a named timeout", "NAME=SECONDS", type=_named_timeout, action="append")  # noqa: RUF009
    memory: str | None = _option(
        "pool", "start more clusters and operands only within this (default: half of what is free)", "SIZE", type=_size
    )
    focus: str | None = _option("selection", "only specs whose id or name matches", "RE", type=_pattern)
    skip: str | None = _option("selection", "leave out specs whose id or name matches", "RE", type=_pattern)
    shard: str | None = _option("run", "only this share of the specs, for `kubeproof merge`", "I/N", type=_shard)
    repeat: int = _option("repeat", "run each spec N times, to find flaky ones", "N", default=1, type=_times)
    faults: bool = _option(
        "faults", "rerun the specs with faults at the operator's writes", default=False, action="store_true"
    )
    fault_budget: float | None = _option(
        "faults",
        f"for the whole run with --faults (default: {SUITE_FAULT_SECONDS} for each suite)",
        "SECONDS",
        type=positive,
    )
    fault: str | None = _option("faults", "rerun the specs with this one, such as 'kill at create pods 2'", "FAULT")
    seed: int | None = _option("run", "replay the order and names of a run", "N", type=int)
    keep_failed: bool = _option(
        "run", "keep the failed specs' objects, and their cluster", default=False, action="store_true"
    )
    keep_operator: bool = _option(
        "run", "on a kept cluster, restart it only if its build has changed", default=False, action="store_true"
    )
    coverage: bool = _option(
        "run", "measure which of the operator's own statements run (Go, Python)", default=False, action="store_true"
    )
    out: str | None = _option("run", "where the reports go (default: reports/runs/<time>)", "DIR", type=abspath)

    @property
    def timeouts(self) -> Timeouts:
        pairs = (text.split("=") for text in self.timeout)
        return Timeouts(self.timeout_scale, {name: float(seconds) for name, seconds in pairs})

    @property
    def injects_faults(self) -> bool:
        return self.faults or self.fault is not None

    @classmethod
    def declare(cls, add_option: Callable[..., object], groups: Iterable[str] | None = None, prefix: str = "") -> None:
        for option in _options(groups):
            add_option(_flag(option, prefix), dest=f"kube_{option.name}", default=None, **option.metadata["argparse"])

    @classmethod
    def parsed(cls, arguments: Namespace) -> Self:
        given = {option.name: getattr(arguments, f"kube_{option.name}", None) for option in _options()}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def flags(self, groups: Iterable[str] | None = None, prefix: str = "") -> Iterator[str]:
        """The command-line arguments that give these settings."""
        for option in _options(groups):
            value = getattr(self, option.name)
            if value is True:
                yield _flag(option, prefix)
            elif value != option.default:
                for each in value if isinstance(value, list) else [value]:
                    yield f"{_flag(option, prefix)}={each}"


ENVIRONMENT = ("cluster", "binaries", "connection", "operator", "time")
"""The groups of options that say what the specs run on."""


def _options(groups: Iterable[str] | None = None) -> list[Field[Any]]:
    return [option for option in fields(Settings) if groups is None or option.metadata["group"] in groups]


def _flag(option: Field[Any], prefix: str) -> str:
    return f"--{prefix}{option.name.replace('_', '-')}"
