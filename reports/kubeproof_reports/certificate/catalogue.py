"""A suite's catalogue, version 1: the specs that conformance to it consists of."""

import hashlib
import json
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from kubeproof_reports.certificate.documents import Section, parse_yaml, require_format, to_yaml, validated
from kubeproof_reports.certificate.rejected import Rejected, some

BUILT_IN = Path(__file__).parent.with_name("catalogues")
_EARLIER = "earlier"


class Entry(Section):
    id: str
    level: Literal["core", "extended"]
    feature: str
    requirement: str
    since: str
    """The release that introduced it."""
    configurations: list[str] | None = None
    """It runs under the first, or under any of them that an installed operator has."""
    real_containers: Literal[True] | None = None
    """Such a spec is no part of a certificate, so that certifying needs no container engine."""

    @property
    def meaning(self) -> tuple[str, str, str, str]:
        """What may not change once it is released."""
        return self.id, self.level, self.feature, self.requirement


class Catalogue(Section):
    api_version: Literal["kubeproof.dev/v1"] = "kubeproof.dev/v1"
    kind: Literal["Catalogue"] = "Catalogue"
    suite: str
    release: str
    """The first release whose suite was exactly this."""
    specs: list[Entry]

    @model_validator(mode="after")
    def _distinct_ids(self) -> Self:
        if repeated := [id for id, count in Counter(spec.id for spec in self.specs).items() if count > 1]:
            raise ValueError(f"more than one spec has the id {some(repeated)}")
        return self

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            document = parse_yaml(str(file), file.read_bytes())
        except OSError as error:
            raise Rejected(f"cannot read {file}: {error.strerror}") from None
        require_format(str(file), document, "Catalogue")
        return validated(cls, str(file), document)

    @property
    def digest(self) -> str:
        """Of what a certificate claims, and nothing else. Certificates hold it, so it is never computed otherwise."""
        claims = [
            [spec.id, spec.level, spec.feature, spec.requirement, spec.configurations, spec.real_containers]
            for spec in sorted(self.specs, key=lambda spec: spec.id)
        ]
        return f"sha256:{hashlib.sha256(json.dumps([self.suite, claims]).encode()).hexdigest()}"

    @property
    def certified(self) -> dict[str, Entry]:
        return {spec.id: spec for spec in self.specs if not spec.real_containers}

    def beyond(self, earlier: "Catalogue") -> list[str]:
        """The ids that a certificate by the earlier one does not cover: they are new, or ask something else."""
        covered = {spec.meaning for spec in earlier.certified.values()}
        return [id for id, spec in self.certified.items() if spec.meaning not in covered]


def current(folder: Path, suite: str) -> Catalogue | None:
    file = folder / f"{suite}.yaml"
    return Catalogue.load(file) if file.exists() else None


def every_catalogue(path: Path) -> list[Catalogue]:
    """The one in a file, or those of a folder: the current ones, and then the earlier ones."""
    files = [*sorted(path.glob("*.yaml")), *sorted(path.glob(f"{_EARLIER}/*.yaml"))] if path.is_dir() else [path]
    distinct: dict[str, Catalogue] = {}
    for catalogue in map(Catalogue.load, files):
        distinct.setdefault(catalogue.digest, catalogue)
    return [*distinct.values()]


@cache
def built_in() -> tuple[Catalogue, ...]:
    return tuple(every_catalogue(BUILT_IN))


def store(folder: Path, catalogue: Catalogue) -> Path:
    """Make it the current one. The one it replaces is kept, as certificates may name it."""
    file = folder / f"{catalogue.suite}.yaml"
    if (outgoing := current(folder, catalogue.suite)) and outgoing.digest != catalogue.digest:
        (folder / _EARLIER).mkdir(exist_ok=True)
        file.replace(folder / _EARLIER / f"{outgoing.suite}-{outgoing.digest.removeprefix('sha256:')[:12]}.yaml")
    folder.mkdir(exist_ok=True)
    heading = f"# Written by `kubeproof catalogue`. Digest: {catalogue.digest}\n"
    file.write_text(heading + to_yaml(catalogue.as_written()), encoding="utf-8")
    return file
