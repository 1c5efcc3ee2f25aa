"""`kubeproof sonobuoy`: a run or a certificate inside the cluster under test, handed over as Sonobuoy's plugins do."""

import os
import shutil
from argparse import Namespace
from collections import deque
from pathlib import Path
from typing import Any

from kubeproof.api.documents import to_yaml
from kubeproof.cli.transcript import follow
from kubeproof.errors import BadInput, ClusterError
from kubeproof.plugin.reporting.progress import SONOBUOY_PORT
from kubeproof_reports import output
from kubeproof_reports.results import EXIT_STATUS, Results
from kubeproof_reports.words import caveat_of

_STATUS = {"passed": "passed", "failed": "failed", "error": "failed"}


def main(arguments: Namespace) -> int:
    if not (named := os.environ.get("SONOBUOY_RESULTS_DIR")):
        raise BadInput("SONOBUOY_RESULTS_DIR is not set; this command is for the pod of a Sonobuoy plugin")
    folder = Path(named).absolute()
    handed = folder / "handed-over"
    os.environ[SONOBUOY_PORT] = os.environ.get("SONOBUOY_PROGRESS_PORT", "")
    words, status, last_lines = arguments.after_dashes, EXIT_STATUS["error"], deque[str](maxlen=20)

    def note(line: str) -> None:
        print(line, end="", flush=True)
        last_lines.append(line)

    try:
        if words[:1] in (["certify"], ["run"]):
            cut = words.index("--") if "--" in words else len(words)
            ours = [words[0], "--cluster=existing", *words[1:cut], f"--out={handed / 'kubeproof'}", *words[cut:]]
            status = follow(ours, note)
        else:
            note("kubeproof: the plugin's arguments must begin with certify or run\n")
            status = EXIT_STATUS["bad_usage"]
    finally:  # Without `done`, Sonobuoy would wait hours for a plugin that has failed.
        _hand_over(handed, status, "".join(last_lines))
    return status if status >= 0 else EXIT_STATUS["interrupted"]


def _hand_over(handed: Path, status: int, last_lines: str) -> None:
    """In Sonobuoy's `manual` format, since JUnit has no place for a certificate's result or a refused argument."""
    verdict = "failed" if status else "passed"
    whole = {"name": "the run as a whole", "status": verdict, "details": {"output": last_lines}}
    items = [whole, *_spec_items(handed / "kubeproof" / output.RESULTS)]
    summary = {"name": "kubeproof", "status": verdict, "items": items}
    try:
        handed.mkdir(parents=True, exist_ok=True)
        (handed / "sonobuoy_results.yaml").write_text(to_yaml(summary), encoding="utf-8")
        archive = shutil.make_archive(str(handed), "gztar", handed)
        draft = handed.with_name("done.draft")  # The sidecar may read `done` as soon as it exists.
        draft.write_text(archive)
        draft.replace(handed.with_name("done"))
    except OSError as error:
        raise ClusterError(f"cannot hand the results over in {handed.parent}: {error.strerror}") from None


def _spec_items(file: Path) -> list[dict[str, Any]]:
    return [
        {
            "name": f"{spec.id} {spec.requirement or spec.name}",
            "status": "skipped" if caveat_of(spec) else _STATUS.get(spec.outcome, "skipped"),
            "meta": {"outcome": spec.outcome},
            **({"details": {"failure" if spec.message else "reason": text}} if text else {}),
        }
        for spec in (Results.load(file).specs if file.exists() else [])
        for text in [spec.message or caveat_of(spec) or spec.reason]
    ]
