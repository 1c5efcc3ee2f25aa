"""Which passes a certificate may count: those that exercised what it certifies."""

from kubeproof_reports.results import Results, SpecResult


def is_recorded(results: Results) -> bool:
    """False for the results of 0.1.0, whose certificates counted every pass."""
    return any(spec.exercised for spec in results.specs)


def unexercised(results: Results) -> list[SpecResult]:
    """The passes that a certificate leaves out."""
    passes = [spec for spec in results.specs if spec.outcome == "passed"] if is_recorded(results) else []
    return [spec for spec in passes if spec.exercised not in ("operator", "dialect")]
