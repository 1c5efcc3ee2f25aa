"""A bundle's front page: the result, and the steps to check and to reproduce it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubeproof_reports.certificate.rejected import printable
from kubeproof_reports.certificate.report import Core, Report, SuiteReport
from kubeproof_reports.output import BADGE, REPORT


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
    rows = [f"| {_text(each.name)} | {level_text(each.core)} | {level_text(each.extended)} |" for each in report.suites]
    paragraphs = [
        f"# Conformance of {_text(tested.project)} {_text(tested.version or '')}".rstrip(),
        f"![{report.result}]({BADGE})",
        result_line(report),
        "\n".join(["| Suite | Core | Extended |", "|---|---|---|", *rows]),
        *(f"{_text(dialect_note(suite))}." for suite in report.suites if suite.exercised),
        f"The build `{tested.digest}` was tested on {report.date:%Y-%m-%d}, on a cluster of the kind `{cluster.kind}` "
        f"with Kubernetes {_text(cluster.kubernetes_version)}. [{REPORT}]({REPORT}) is the full report.",
        "## To check it",
        "In this folder, with no cluster or network:",
        f"    kubeproof verify .{' --key PUBLIC_KEY.pem' if signed else ''}",
        "Get the public key from the vendor, never with the bundle." if signed else "The bundle is not signed.",
        "## To reproduce it",
        f"Install kubeproof {_text(report.kubeproof)}, and get that build and its target file, "
        f"whose digest was `{steps.target_digest}`.",
    ]
    if variables := [f"- {_text(name)}: {_text(description)}" for name, description in steps.parameters.items()]:
        paragraphs += ["The target file takes these environment variables:", "\n".join(variables)]
    command = shlex.join(printable(word) for word in steps.command)
    return "\n\n".join([*paragraphs, "Run:", f"    {command}"]) + "\n"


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
