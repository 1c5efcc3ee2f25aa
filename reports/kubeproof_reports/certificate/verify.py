"""Checking a bundle: its files are intact, they agree, and the result follows from a whole run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubeproof_reports.certificate import signing
from kubeproof_reports.certificate.badge import badge_texts
from kubeproof_reports.certificate.bundle import closing_line
from kubeproof_reports.certificate.catalogue import Catalogue, built_in
from kubeproof_reports.certificate.caveats import caveats_of
from kubeproof_reports.certificate.documents import parse_json, parse_xml, parse_yaml, require_format, validated
from kubeproof_reports.certificate.folder import read_files, require_intact
from kubeproof_reports.certificate.readme import result_line
from kubeproof_reports.certificate.rejected import Rejected, some
from kubeproof_reports.certificate.report import Report, SuiteReport
from kubeproof_reports.certificate.verdict import StatedSuite, Statement, report_on, require_finished
from kubeproof_reports.junit import tag_of
from kubeproof_reports.output import BADGE, CHECKSUMS, JUNIT, LOG, README, REPORT, RESULTS, SIGNATURE
from kubeproof_reports.results import WORST_FIRST, Results, excess_of
from kubeproof_reports.words import label_of

_LOGGED_OUTCOME = re.compile(rf"^({'|'.join(map(label_of, WORST_FIRST))}) +(\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Verified:
    report: Report
    catalogues: list[Catalogue]
    """One for each of the report's suites."""
    has_signature: bool
    caveats: list[str]


def verify(folder: Path, key: signing.PublicKey | None = None, trusted: Sequence[Catalogue] = ()) -> Verified:
    """Raises Rejected. With a key, the bundle must be signed by it. `trusted` adds to kubeproof's own catalogues."""
    files = read_files(folder)
    if CHECKSUMS not in files and RESULTS in files:  # What an unfinished `certify` leaves.
        require_finished(_results(files))
    require_intact(files)
    if key and SIGNATURE not in files:
        raise Rejected(f"a key was given, and the bundle has no signature ({SIGNATURE})")
    if key and not signing.is_signed_by(key, files[CHECKSUMS], files[SIGNATURE]):
        raise Rejected("bad signature: the bundle was changed after it was signed, or signed with another key")

    document = parse_yaml(REPORT, files[REPORT])
    require_format(REPORT, document, "ConformanceReport")
    report, results = validated(Report, REPORT, document), _results(files)
    known = [*built_in(), *trusted]
    suites = [StatedSuite(_catalogue_of(suite, known), suite.version, suite.dialect) for suite in report.suites]
    vendor = report.implementation
    recomputed = report_on(results, Statement(suites, vendor.organization, vendor.url, vendor.contact, report.timeouts))
    # The suites first: they say more than the overall result does.
    for section in ({"suites"}, None):
        claimed, found = (each.model_dump(by_alias=True, include=section) for each in (report, recomputed))
        if difference := next(_differences(claimed, found), None):
            raise Rejected(f"{REPORT} disagrees with {RESULTS}: {difference}")
    _require_same_junit(files[JUNIT], results)
    _require_same_log(files[LOG].decode(errors="replace"), results, report)
    if [text for each in parse_xml(BADGE, files[BADGE]).itertext() if (text := each.strip())] != badge_texts(report):
        raise Rejected(f"{BADGE} disagrees with {REPORT}: it should read {' '.join(badge_texts(report))}")
    if re.findall(r"^Result: .*", files[README].decode(errors="replace"), re.MULTILINE) != [result_line(report)]:
        raise Rejected(f"{README} disagrees with {REPORT}: it should give the result as {report.result}")
    used = [suite.catalogue for suite in suites]
    return Verified(report, used, SIGNATURE in files, caveats_of(report, results, used, known))


def _results(files: dict[str, bytes]) -> Results:
    if excess := excess_of(files[RESULTS]):
        raise Rejected(f"{RESULTS} {excess}")
    return validated(Results, RESULTS, parse_json(RESULTS, files[RESULTS]))


def _catalogue_of(suite: SuiteReport, known: list[Catalogue]) -> Catalogue:
    for catalogue in known:
        if catalogue.suite == suite.name and catalogue.digest == suite.catalogue:
            return catalogue
    raise Rejected(
        f"unknown catalogue {suite.catalogue} of the suite {suite.name} {suite.version}: the suite was altered, "
        "or is newer than this kubeproof, or is a vendor's own, which you install or name with --catalogue"
    )


def _differences(claimed: object, found: object, path: str = "") -> Iterator[str]:
    if isinstance(claimed, dict) and isinstance(found, dict):
        for key in claimed:
            yield from _differences(claimed[key], found.get(key), f"{path}.{key}")
    elif path == ".suites" and isinstance(claimed, list) and isinstance(found, list):
        for ours, theirs in zip(claimed, found, strict=True):
            yield from _differences(ours, theirs, f".{ours['name']}")
    elif claimed != found:
        yield f"{path.removeprefix('.')} is {claimed}, and should be {found}"


def _require_same_junit(content: bytes, results: Results) -> None:
    """By each case's id and outcome alone, as the rest of the file may change from release to release."""
    cases: Counter[tuple[str, str, str]] = Counter()
    for case in parse_xml(JUNIT, content).iter("testcase"):
        marks = [f"{mark.tag} {mark.get('type')}" for mark in case if mark.tag in ("failure", "error", "skipped")]
        cases[case.get("classname", ""), _first_word(case.get("name", "")), " ".join(marks)] += 1
    wanted = Counter(
        (spec.suite or "", _first_word(spec.id), f"{tag} {spec.outcome}" if (tag := tag_of(spec)) else "")
        for spec in results.specs
    )
    if differing := {id for _, id, _ in (cases - wanted) + (wanted - cases)}:
        raise Rejected(f"{JUNIT} disagrees with {RESULTS} on {some(differing)}")


def _require_same_log(log: str, results: Results, report: Report) -> None:
    """Nothing is taken from the log. It is only held to the results, so that it cannot tell a reader otherwise."""
    logged = set(_LOGGED_OUTCOME.findall(log))
    wanted = {(label_of(spec.outcome), _first_word(spec.id)) for spec in results.specs}
    ids = {id for _, id in wanted}
    if differing := {id for _, id in logged ^ wanted} & ids:
        raise Rejected(f"{LOG} disagrees with {RESULTS} on {some(differing)}")
    if not log.endswith(f"\n{closing_line(report)}\n"):
        raise Rejected(f"{LOG} disagrees with {REPORT}: it should end with `{closing_line(report)}`")


def _first_word(text: str) -> str:
    return text.partition(" ")[0]
