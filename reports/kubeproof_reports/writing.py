"""Writing every report of a run."""

from pathlib import Path

from kubeproof_reports import output
from kubeproof_reports.allure import write_allure
from kubeproof_reports.html import report_page
from kubeproof_reports.junit import write_junit
from kubeproof_reports.results import Results


def write_reports(results: Results, folder: Path) -> None:
    write_junit(results, folder / output.JUNIT)
    write_allure(results, folder / output.ALLURE, folder)
    (folder / output.PAGE).write_text(report_page(results, folder), encoding="utf-8")
    # Last, and whole or not at all: its presence says that the rest is complete.
    draft = folder / f"{output.RESULTS}.draft"
    draft.write_text(results.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / output.RESULTS)
