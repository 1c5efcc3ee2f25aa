"""`kubeproof catalogue`: keeping each suite's committed catalogue the same as its code."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from kubeproof.cli.collection import collect
from kubeproof.errors import BadInput
from kubeproof.suites import package_of, registered_suites, suite_named, vendors_suites
from kubeproof_reports.certificate import catalogue as catalogues
from kubeproof_reports.certificate.catalogue import Catalogue
from kubeproof_reports.certificate.documents import validated
from kubeproof_reports.certificate.rejected import Rejected


def main(arguments: Namespace) -> int:
    is_stale = False
    # With a vendor's suite installed, kubeproof's own catalogues are not theirs to rewrite.
    for catalogue in from_code(arguments.suites or vendors_suites() or [*registered_suites()]):
        changes = list(differences(catalogue))
        for change in changes:
            print(f"{catalogue.suite}: {change}")
        if changes and not arguments.check:
            try:
                print(f"wrote {catalogues.store(folder_of(catalogue.suite), catalogue)}")
            except OSError as error:
                raise BadInput(f"cannot write {error.filename}: {error.strerror}") from None
        is_stale |= bool(changes)
    if is_stale and arguments.check:
        print("If that is meant, run `kubeproof catalogue` and commit what it writes.")
    return int(is_stale and arguments.check)


def folder_of(suite: str) -> Path:
    """kubeproof's own lie where verifying finds them without importing a suite."""
    folder = suite_named(suite).folder
    return catalogues.BUILT_IN if package_of(suite).name == "kubeproof" else folder / "catalogues"


def committed(suite: str) -> Catalogue | None:
    try:
        return catalogues.current(folder_of(suite), suite)
    except Rejected as problem:
        raise BadInput(str(problem)) from None


def introductions(suite: str) -> dict[str, str]:
    """The release that introduced each catalogued spec."""
    catalogue = committed(suite)
    return {spec.id: spec.since for spec in catalogue.specs} if catalogue else {}


def from_code(suites: list[str]) -> Iterator[Catalogue]:
    specs = collect(suites)
    if unmarked := [spec.id for spec in specs if not spec.requirement]:
        raise BadInput(f"{unmarked[0]} is in a suite, and has no conformance marker")
    for suite in dict.fromkeys(suites):
        release, since = package_of(suite).version, introductions(suite)
        entries = [
            {
                "id": spec.id,
                "level": spec.level,
                "feature": spec.feature,
                "requirement": spec.requirement,
                "since": since.get(spec.id, release),
                "configurations": None if spec.configuration == "default" else [spec.configuration, *spec.also_under],
                "realContainers": spec.real_containers or None,
            }
            for spec in specs
            if spec.suite == suite
        ]
        try:
            yield validated(Catalogue, suite, {"suite": suite, "release": release, "specs": entries})
        except Rejected as problem:
            raise BadInput(str(problem)) from None


def differences(coded: Catalogue) -> Iterator[str]:
    """How the code departs from the committed catalogue."""
    catalogue = committed(coded.suite)
    if catalogue is None:
        yield "it has no catalogue yet"
        return
    before, after = ({spec.id: spec.as_written() for spec in each.specs} for each in (catalogue, coded))
    for id in sorted(before.keys() | after.keys()):
        if id not in before or id not in after:
            yield f"{id} is {'new' if id in after else 'gone'}"
        elif fields := [key for key in before[id] | after[id] if before[id].get(key) != after[id].get(key)]:
            yield f"{id} differs in its {' and '.join(fields)}"
