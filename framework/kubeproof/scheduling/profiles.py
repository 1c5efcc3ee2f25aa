"""The private scheduler's KubeSchedulerConfiguration: the user's own or the default, under names of our own."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from kubeproof.api import Object, dig
from kubeproof.api.documents import read_documents
from kubeproof.errors import BadInput

PathLike: TypeAlias = str | os.PathLike[str]
ConfigSource: TypeAlias = Mapping[str, Any] | PathLike | None
_IDENTITY = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
_NEVER_FILTER = {"PrioritySort", "SchedulingGates", "DefaultPreemption", "DefaultBinder", "ImageLocality"}
_NEVER_FILTER |= {"NodeResourcesBalancedAllocation"}


class Profiles:
    def __init__(self, source: ConfigSource, prefix: str) -> None:
        self.folder = Path.cwd()
        """Where the scheduler runs, which is what it resolves relative paths against."""
        where, documents = "the scheduler's configuration", [source or {}]
        if isinstance(source, str | os.PathLike):
            where, documents, self.folder = str(source), read_documents(Path(source)), Path(source).absolute().parent
        if len(documents) != 1 or not isinstance(documents[0], Mapping):
            raise BadInput(f"{where}: expected one KubeSchedulerConfiguration")
        self._config: Object = _IDENTITY | copy.deepcopy(dict(documents[0]))
        for field, value in _IDENTITY.items():
            if self._config[field] != value:
                raise BadInput(f"{where}: {field} must be {value}")
        for field in ("profiles", "extenders"):
            entries = self._config[field] = self._config.get(field) or []
            if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
                raise BadInput(f"{where}: {field} must be a list of mappings")
        self.extenders: list[Object] = self._config["extenders"]
        self._profiles: list[Object] = self._config["profiles"] or [{}]
        self._given = [each.get("schedulerName", "default-scheduler") for each in self._profiles]
        self._prefix = prefix
        settings = [each.get(field) for each in self._profiles for field in ("plugins", "pluginConfig")]
        self.settings: list[object] = [each for each in settings if each]
        """All that makes these profiles differ from the default one."""

    def name_for(self, asked: str | None) -> str:
        """Our name for the profile that a pod asks for, or else for the first."""
        return f"{self._prefix}-{self._given.index(asked) if asked in self._given else 0}"

    def whole(self, kubeconfig: Path, extenders: list[Object], filters: Mapping[str, list[str]]) -> Object:
        """`filters` names, for a profile, the built-in plugins that get a probe profile each."""
        profiles: list[Object] = [
            each | {"schedulerName": f"{self._prefix}-{number}", "percentageOfNodesToScore": 100}
            for number, each in enumerate(self._profiles)
        ]
        probes = [_probe(profiles[0], None, ["*"])]
        for profile in profiles:
            names = filters.get(profile["schedulerName"], [])
            probes += [_probe(profile, name, [other for other in names if other != name]) for name in names]
        return self._config | {
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 1000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
            "profiles": profiles + probes,
            "extenders": extenders,
        }


def probe_name(profile: str, only: str | None) -> str:
    return f"{profile}-probe-{(only or 'none').lower()}"


def filters_in(effective: Object) -> dict[str, list[str]]:
    """The plugins that may be filters, for each profile of a configuration as the scheduler has completed it."""

    def named(profile: Object, point: str, state: str) -> list[str]:
        return [each["name"] for each in dig(profile, "plugins", point, state, default=[])]

    found = {}
    for profile in effective["profiles"]:
        off = {*named(profile, "filter", "disabled")} & {*named(profile, "preFilter", "disabled")}
        enabled = [name for point in ("preFilter", "filter", "multiPoint") for name in named(profile, point, "enabled")]
        found[profile["schedulerName"]] = [name for name in dict.fromkeys(enabled) if name not in _NEVER_FILTER | off]
    return found


def _probe(profile: Object, only: str | None, others: list[str]) -> Object:
    """The profile with one filter or none, and no preemption."""
    plugins = dict(profile.get("plugins") or {})
    for point in ("preFilter", "filter"):
        disabled = {*others, *(each["name"] for each in dig(plugins, point, "disabled", default=[]))}
        plugins[point] = {
            "enabled": [each for each in dig(plugins, point, "enabled", default=[]) if each["name"] == only],
            "disabled": [{"name": name} for name in sorted(disabled)],
        }
    plugins["postFilter"] = {"disabled": [{"name": "*"}]}
    return profile | {"schedulerName": probe_name(profile["schedulerName"], only), "plugins": plugins}
