"""Turning a finished run's folder into a bundle."""

from pathlib import Path

from kubeproof_reports.certificate import signing
from kubeproof_reports.certificate.badge import badge
from kubeproof_reports.certificate.documents import to_yaml
from kubeproof_reports.certificate.folder import checksums_of, read_files
from kubeproof_reports.certificate.readme import Steps, readme
from kubeproof_reports.certificate.report import Report
from kubeproof_reports.output import BADGE, CHECKSUMS, LOG, README, REPORT, SIGNATURE, remove, write


def closing_line(report: Report) -> str:
    """The log's last."""
    return f"kubeproof: the result of the run {report.run} is {report.result}"


def write_bundle(folder: Path, report: Report, steps: Steps, key: signing.PrivateKey | None) -> None:
    write(folder, LOG, (folder / LOG).read_bytes() + f"{closing_line(report)}\n".encode())
    texts = {
        ".gitattributes": "# Converted line endings would break the checksums.\n* -text\n",
        REPORT: to_yaml(report.as_written()),
        README: readme(report, steps, signed=key is not None),
        BADGE: badge(report),
    }
    for name, text in texts.items():
        write(folder, name, text)
    checksums = checksums_of(read_files(folder))
    if key:
        write(folder, SIGNATURE, signing.sign(key, checksums))
    write(folder, CHECKSUMS, checksums)  # Last: without it, nothing here verifies.


def remove_certificate(folder: Path) -> None:
    """Leaves the run's own reports and its log."""
    remove(folder, CHECKSUMS, SIGNATURE, README, BADGE, REPORT)
