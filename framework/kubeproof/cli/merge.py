"""`kubeproof merge`."""

from argparse import Namespace
from pathlib import Path

from kubeproof.errors import BadInput, ClusterError
from kubeproof_reports import words
from kubeproof_reports.merging import merge_folders
from kubeproof_reports.results import BadResults


def main(arguments: Namespace) -> int:
    try:
        results = merge_folders([Path(folder) for folder in arguments.shards], Path(arguments.out))
    except BadResults as error:
        raise BadInput(words.printable(str(error))) from None
    except OSError as error:
        about = f" ({error.filename})" if error.filename else ""
        raise ClusterError(f"cannot write reports to {arguments.out}: {error.strerror}{about}") from None
    lines = [f"{spec.outcome.upper():7} {spec.title}" for spec in results.specs if spec.outcome in ("failed", "error")]
    lines += [f"kubeproof: {results.reason}"] if results.reason else []
    lines += [f"kubeproof: {words.headline(results)}; reports in {arguments.out}"]
    print(words.printable("\n".join(lines)))
    return results.exit_status
