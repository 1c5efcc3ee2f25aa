"""The badge: which suites, and with what result."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kubeproof_reports.certificate.report import Report

_COLOURS = {"success": "#1a7f37", "partial": "#9a6700", "failure": "#cf222e"}
_CHARACTER_WIDTH = 6.6
_PADDING = 7


def badge_texts(report: Report) -> list[str]:
    return [f"kubeproof: {', '.join(suite.name for suite in report.suites)}", report.result]


def badge(report: Report) -> str:
    texts = badge_texts(report)
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", height="20", role="img")
    root.attrib |= {"aria-label": ": ".join(texts), "font-family": "monospace", "font-size": "11"}
    left = 0
    for text, colour in zip(texts, ("#424a53", _COLOURS[report.result]), strict=True):
        length = round(len(text) * _CHARACTER_WIDTH)
        SubElement(root, "rect", x=str(left), width=str(length + 2 * _PADDING), height="20", fill=colour)
        SubElement(root, "text", x=str(left + _PADDING), y="14", fill="#fff", textLength=str(length)).text = text
        left += length + 2 * _PADDING
    root.set("width", str(left))
    indent(root)
    return tostring(root, encoding="unicode") + "\n"
