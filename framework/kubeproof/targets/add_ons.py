"""Doing without the add-ons that an install expects and the cluster lacks."""

from collections import Counter

from kubeproof.api import Client, Object, dig
from kubeproof.api.definitions import is_definition
from kubeproof.system.console import say
from kubeproof.targets.cert_manager.controller import GROUP, CertManager


class AddOns:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._cert_manager = CertManager()
        self._without_authority: list[Object] = []
        """They ask for that of a Certificate which a later step may bring."""
        self._injected_late: list[Object] = []

    def adapt(self, objects: list[Object]) -> list[Object]:
        """Certificates become their Secrets, and authorities are injected where that is asked for."""
        if GROUP in self._groups(objects):
            return objects
        secrets = self._cert_manager.secrets_for(objects)
        others = [obj for obj in objects if _group(obj) != GROUP]
        self._without_authority += filter(self._cert_manager.inject, others)
        return [*secrets, *others]

    def injected_too_late(self, objects: list[Object]) -> list[Object]:
        """What is not among these, as it was installed before its authority was known. It must be applied again."""
        return [obj for obj in self._injected_late if not any(obj is each for each in objects)]

    def without_absent(self, objects: list[Object]) -> list[Object]:
        """Call it once all of an install has been adapted."""
        problems = [(obj, self._cert_manager.inject(obj)) for obj in self._without_authority]
        self._without_authority, self._injected_late = [], [obj for obj, problem in problems if not problem]
        for problem in sorted({problem for _, problem in problems if problem}):  # cert-manager would inject nothing.
            say(problem)
        groups = self._groups(objects)
        absent = [obj for obj in objects if "." in _group(obj) and _group(obj) not in groups]
        if absent:
            kinds = Counter(f"{obj['kind']} ({_group(obj)})" for obj in absent)
            say(f"left out, as the cluster has no such add-on: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}")
        return [obj for obj in objects if not any(obj is each for each in absent)]

    def _groups(self, objects: list[Object]) -> set[str]:
        served = self._client.call("GET", "/apis", what="list the API groups")["groups"]
        defined = (obj for obj in objects if is_definition(obj) or obj["kind"] == "APIService")
        return {each["name"] for each in served} | {dig(obj, "spec", "group") for obj in defined}


def _group(obj: Object) -> str:
    return str(obj["apiVersion"].rpartition("/")[0])
