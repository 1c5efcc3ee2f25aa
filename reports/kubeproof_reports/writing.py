"""Writing every report of a run."""

from pathlib import Path

from kubeproof_reports import output
from kubeproof_reports.allure import write_allure
from kubeproof_reports.github import against_summary
from kubeproof_reports.html import report_page
from kubeproof_reports.junit import junit_of
from kubeproof_reports.results import Results


def write_reports(results: Results, folder: Path) -> None:
    output.write(folder, output.JUNIT, junit_of(results))
    write_allure(results, folder)
    output.write(folder, output.PAGE, report_page(results, folder))
    if summary := against_summary(results):
        output.write(folder, output.SUMMARY, summary)
    # Last: its presence says that the rest is complete.
    output.write(folder, output.RESULTS, results.model_dump_json(indent=2) + "\n")
