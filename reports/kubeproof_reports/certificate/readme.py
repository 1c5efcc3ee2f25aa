"""A bundle's front page: the result, and the steps to check and to reproduce it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubeproof_reports.certificate.folder import BADGE, REPORT
from kubeproof_reports.certificate.rejected import printable
from kubeproof_reports.certificate.report import Core, Report, SuiteReport


@dataclass(frozen=True)
class Steps:
    command: Sequence[str]
    parameters: Mapping[str, str]
    """The target's environment variables and their descriptions. Their values may be secret."""
    target_digest: str


def result_line(report: Report) -> str:
    return f"Result: **{report.result}**"


def readme(report: Report, steps: Steps, *, signed: bool) -> str:
    tested, cluster = report.implementation, report.cluster
    lines = [
        f"# Conformance of {_text(tested.project)} {_text(tested.version or '')}".rstrip(),
        "",
        f"![{report.result}]({BADGE})",
        "",
        result_line(report),
        "",
        "| Suite | Core | Extended |",
        "|---|---|---|",
        *(
            f"| {_text(suite.name)} | {level_text(suite.core)} | {level_text(suite.extended)} |"
            for suite in report.suites
        ),
        "",
        *(f"{_text(dialect_note(suite))}.\n" for suite in report.suites if suite.exercised),
        f"The build `{tested.digest}` was tested on {report.date:%Y-%m-%d}, on a cluster of the kind `{cluster.kind}` "
        f"with Kubernetes {_text(cluster.kubernetes_version)}. [{REPORT}]({REPORT}) is the full report.",
        "",
        "## To check it",
        "",
        "In this folder, with no cluster or network:",
        "",
        f"    kubeproof verify .{' --key PUBLIC_KEY.pem' if signed else ''}",
        "",
        "Get the public key from the vendor, never with the bundle." if signed else "The bundle is not signed.",
        "",
        "## To reproduce it",
        "",
        f"Install kubeproof {_text(report.kubeproof)}, and get that build and its target file, "
        f"whose digest was `{steps.target_digest}`.",
        "",
    ]
    if steps.parameters:
        lines += ["The target file takes these environment variables:", ""]
        lines += [*(f"- {_text(name)}: {_text(description)}" for name, description in steps.parameters.items()), ""]
    command = shlex.join(printable(word) for word in steps.command)
    return "\n".join([*lines, "Run:", "", f"    {command}", ""])


def dialect_note(suite: SuiteReport) -> str:
    return f"The passes of {suite.name} are of what the report's dialect gives, and say nothing of the build"


def level_text(level: Core | None) -> str:
    if level is None:
        return "none"
    counts = [f"{count} {word}" for word, count in level.statistics if count]
    return f"{level.result} ({', '.join(counts)})" if counts else "none claimed"


def _text(text: str) -> str:
    """Markdown and HTML in it show as typed."""
    return re.sub(r"[\\`*_\[\]<>&|#~!$@:]|(?<=www)\.", r"\\\g<0>", printable(text))
