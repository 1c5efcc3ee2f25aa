"""`kubeproof verify`, and the summary with which `certify` ends."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from kubeproof.errors import BadInput
from kubeproof.suites import suite_named, vendors_suites
from kubeproof_reports.certificate import signing
from kubeproof_reports.certificate.catalogue import every_catalogue
from kubeproof_reports.certificate.readme import level_text
from kubeproof_reports.certificate.rejected import Rejected, printable, some
from kubeproof_reports.certificate.report import Report
from kubeproof_reports.certificate.verify import Verified, verify

_REJECTED = 6


def main(arguments: Namespace) -> int:
    folder = Path(arguments.folder)
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder" + "; if it is an archive, unpack it first" * folder.is_file())
    try:
        key = None if arguments.key is None else signing.load_public_key(Path(arguments.key))
        installed = [suite_named(suite).folder / "catalogues" for suite in vendors_suites()]
        # A folder knows which of its catalogues is current, and a lone file does not.
        paths = sorted([*map(Path, arguments.catalogue), *filter(Path.is_dir, installed)], key=Path.is_file)
        trusted = [catalogue for path in paths for catalogue in every_catalogue(path)]
    except (signing.BadKey, Rejected) as problem:
        raise BadInput(str(problem)) from None
    try:
        verified = verify(folder, key, trusted)
    except Rejected as reason:
        print(f"kubeproof: REJECTED: {reason}", file=sys.stderr)
        return _REJECTED
    show(verified)
    if key:
        print(f"The bundle is consistent and authentic: it is signed by the key {signing.fingerprint(key)}.")
    elif verified.has_signature:
        print("The bundle is consistent but unauthenticated: its signature is checked only with the vendor's --key.")
    else:
        print("The bundle is consistent but unauthenticated: it is not signed, and anyone can recompute checksums.")
    return exit_status(verified.report)


def exit_status(report: Report) -> int:
    return int(report.result == "failure")


def show(verified: Verified) -> None:
    for line in _summary(verified):
        print(printable(line))


def _summary(verified: Verified) -> Iterator[str]:
    report = verified.report
    tested, cluster = report.implementation, report.cluster
    yield f"Result:    {report.result}" + ", with the caveats below" * bool(verified.caveats)
    for caveat in verified.caveats:
        yield f"Caveat:    {caveat}."
    yield f"Operator:  {' '.join(filter(None, (tested.project, tested.version)))} ({tested.run_as})"
    yield f"Digest:    {tested.digest}"
    yield f"Cluster:   {cluster.kind}, Kubernetes {cluster.kubernetes_version}, {cluster.nodes} nodes"
    yield f"Run:       {report.date:%Y-%m-%d}, by kubeproof {report.kubeproof}"
    if timeouts := report.timeouts:
        changes = [f"{name} {seconds:g} s" for name, seconds in timeouts.overrides.items()]
        yield f"Timeouts:  {', '.join(changes + [f'all times {timeouts.scale:g}'] * (timeouts.scale != 1))}"
    for suite, catalogue in zip(report.suites, verified.catalogues, strict=True):
        dialect = ", in the dialect that the report gives" if suite.dialect else ""
        named = f"{catalogue.release} ({catalogue.digest[:19]}, {len(catalogue.certified)} specs)"
        yield f"Suite:     {suite.name}, by the catalogue of {named}{dialect}"
        for name, level in (("core", suite.core), ("extended", suite.extended)):
            if level:
                yield f"  {name:9}{level_text(level)}"
                lists = level.failed_tests, level.skipped_tests, level.unexercised_tests
                for word, ids in zip(("failed", "skipped", "unexercised"), lists, strict=True):
                    if ids:
                        yield f"           {word}: {some(ids)}"
        if suite.extended and suite.extended.unsupported_features:
            yield f"           unsupported: {', '.join(suite.extended.unsupported_features)}"
