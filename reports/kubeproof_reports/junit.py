"""JUnit XML."""

import re
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kubeproof_reports import words
from kubeproof_reports.results import Results, SpecResult
from kubeproof_reports.screen import summary_of

_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_of(results: Results) -> bytes:
    root = Element("testsuites", name="kubeproof", time=f"{results.seconds:.3f}")
    specs = sorted(results.specs + run_as_spec(results), key=_suite_of)
    for name, members in groupby(specs, _suite_of):
        suite = SubElement(root, "testsuite", name=name, timestamp=results.started.isoformat(timespec="seconds"))
        for spec in members:
            _add_case(suite, spec)
    for parent in (root, *root):
        parent.set("tests", str(len(parent.findall(".//testcase"))))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            parent.set(attribute, str(len(parent.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def run_as_spec(results: Results) -> list[SpecResult]:
    """Formats that know only tests would show a run that was cut short as all green."""
    if results.verdict == "failed" or results.exit_status == 0:
        return []
    name, message = "the run as a whole", f"{results.verdict}: {results.reason}"
    started = results.started.timestamp()
    return [SpecResult(id="run", name=name, outcome="error", started=started, seconds=0, message=message)]


def tag_of(spec: SpecResult) -> str | None:
    if spec.outcome == "passed" and spec.cases and spec.cases.is_barely_tried:  # JUnit has no lesser pass.
        return "skipped"
    return {"passed": None, "failed": "failure", "error": "error"}.get(spec.outcome, "skipped")


def _suite_of(spec: SpecResult) -> str:
    return _legal(words.suite_of(spec))


def _add_case(suite: Element, spec: SpecResult) -> None:
    case = SubElement(suite, "testcase", name=_legal(spec.title), classname=_suite_of(spec), time=f"{spec.seconds:.3f}")
    if caveat := words.caveat_of(spec) or words.extent_of(spec):
        SubElement(case, "system-out").text = _legal(caveat)
    if tag := tag_of(spec):
        summary = summary_of(spec.failure) if spec.failure else (spec.message or "").partition("\n")[0]
        summary = f"{spec.outcome}: {spec.reason}" if spec.reason else summary
        summary = summary or words.extent_of(spec) or ""
        if spec.is_flaky:
            summary = f"flaky, {words.runs_of(spec)}: {summary}"
        SubElement(case, tag, type=spec.outcome, message=_legal(summary)).text = _legal(spec.message or "")


def _legal(text: str) -> str:
    return _ILLEGAL_IN_XML.sub("\ufffd", text)
