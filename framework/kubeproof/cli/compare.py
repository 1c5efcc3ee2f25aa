"""`kubeproof compare`."""

import os
from argparse import Namespace
from pathlib import Path
from urllib.parse import quote

from kubeproof.errors import BadInput
from kubeproof_reports import output, words
from kubeproof_reports.comparing import compare
from kubeproof_reports.html import COMPARISON_MARK, comparison_page
from kubeproof_reports.markdown import summary_of
from kubeproof_reports.results import BadResults, load_folder


def main(arguments: Namespace) -> int:
    try:
        runs = [load_folder(Path(folder)) for folder in arguments.runs]
        earlier = [load_folder(Path(folder)) for folder in arguments.earlier]
    except BadResults as error:
        raise BadInput(words.printable(str(error))) from None
    comparison = compare(runs, earlier)
    if arguments.out:
        out = Path(arguments.out)
        if out.suffix not in (".html", ".htm"):  # Or a slip could overwrite a run's results.json.
            raise BadInput(f"--out {out} is not the name of a page, such as comparison.html")
        if out.exists() and not (out.is_file() and COMPARISON_MARK.encode() in out.read_bytes()):
            raise BadInput(f"{out} already exists and is no comparison of kubeproof's; name another file")
        pages = (Path(folder, output.PAGE) for folder in (*arguments.runs, *arguments.earlier))
        found = (pair for pair in zip([*runs, *earlier], pages, strict=True) if pair[1].is_file())
        reports = [(run, f"./{quote(os.path.relpath(page, out.parent))}") for run, page in found]
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_text(comparison_page(comparison, reports), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {out}: {error.strerror}") from None
    print(summary_of(comparison))
    return 0
