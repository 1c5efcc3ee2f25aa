"""Pages that need no other file. Their script filters, follows links, copies, saves, and unpacks large files."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kubeproof_reports import against, comparing, rules, words
from kubeproof_reports.findings import rules_among
from kubeproof_reports.html import extent
from kubeproof_reports.html.evidence import EmbeddedFiles, message_lines
from kubeproof_reports.html.overview import anchor_of, problems_of, trees_of
from kubeproof_reports.html.timeline import Picture
from kubeproof_reports.results import WORST_FIRST, Results, SpecResult

_TEMPLATES = Environment(
    loader=PackageLoader(__name__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: words.printable(value) if type(value) is str else value,
)
_TEMPLATES.globals.update(
    words=words,
    comparing=comparing,
    builds=against,
    extent=extent,
    entry_of=rules.entry_of,
    message_lines=message_lines,
    Picture=Picture,
    anchor_of=anchor_of,
)
_SLOWEST = 8
COMPARISON_MARK = "<title>kubeproof: comparison</title>"


def report_page(results: Results, folder: Path) -> str:
    specs = sorted(results.specs, key=_urgency)
    requests, refused, not_found = Counter[str](), Counter[str](), Counter[str]()
    for spec in specs:
        for each in spec.requests:
            requests[each.title] += each.count
            refused[each.title] += each.refused - each.not_found
            not_found[each.title] += each.not_found
    problems = [*problems_of(specs)]
    return _render(
        "report.html",
        specs,
        results=results,
        problems=problems,
        trees=trees_of(specs, problems),
        glance=rules_among(results.specs),
        slowest=sorted(specs, key=lambda spec: -spec.seconds)[:_SLOWEST],
        counts=results.counts(),
        trials=Counter(trial.outcome for spec in specs for trial in spec.trials),
        requests=requests,
        refused=refused,
        not_found=not_found,
        files=EmbeddedFiles(folder),
    )


def comparison_page(comparison: comparing.Comparison, reports: Sequence[tuple[Results, str]] = ()) -> str:
    """`reports` has the address of each run's own page, as seen from this one."""
    addresses = {id(run): address for run, address in reports}
    noted: dict[str, set[str]] = {spec.id: set() for spec in comparison.specs}
    for kind, findings in comparison.findings.items():
        for finding in findings:
            noted[finding.spec.id].add(kind)
    for spec_id, kinds in noted.items():
        if len({spec.outcome for series in comparison.series if (spec := series.specs[-1].get(spec_id))}) > 1:
            kinds.add("differs")
    differing = [spec for spec in comparison.specs if "differs" in noted[spec.id]]
    return _render(
        "comparison.html",
        comparison.specs,
        comparison=comparison,
        noted=noted,
        differing=differing,
        report_of=lambda run: addresses.get(id(run)),
    )


def _urgency(spec: SpecResult) -> tuple[int, bool]:
    return min(WORST_FIRST.index(spec.outcome), WORST_FIRST.index("passed")), not spec.hot_loops


def _render(template: str, specs: list[SpecResult], **values: Any) -> str:
    values |= {"specs": specs, "suites": sorted({words.suite_of(spec) for spec in specs})}
    style, script = ((files(__name__) / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'"
    page = _TEMPLATES.get_template(template)
    return page.render(values, style=Markup(style), script=Markup(script), policy=f"{policy}; form-action 'none'")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
