"""Results to test with."""

from datetime import UTC, datetime, timedelta

from kubeproof_reports import output
from kubeproof_reports.results import Environment, Operator, Repetition, Results, SpecResult

BEGAN = datetime(2026, 12, 1, 2, tzinfo=UTC)


def spec(id, outcome="passed", runs=(), **fields):
    repetitions = [Repetition(outcome=each, started=0, seconds=1) for each in runs]
    usual = {"name": "test_it", "suite": "jobs", "started": BEGAN.timestamp(), "seconds": 1}
    return SpecResult(id=id, outcome=outcome, runs=repetitions, **usual | fields)


def environment(operator="example", kubernetes="v1.34.3", digest="sha256:aa"):
    tested = Operator(name=operator, version="1.0", run_as="process", digest=digest)
    return Environment(cluster="local", kubernetes=kubernetes, real_containers=False, operator=tested)


def run(*specs, night=0, **fields):
    outcomes = {each.outcome for each in specs}
    usual = {
        "kubeproof": "0.1.0",
        "run": f"run{night}",
        "seed": 7,
        "started": BEGAN + timedelta(days=night),
        "seconds": 9,
        "verdict": next((each for each in ("failed", "error", "passed") if each in outcomes), "nothing_passed"),
        "environment": environment(),
        "selected": len(specs),
    }
    return Results(specs=list(specs), **usual | fields)


def saved(folder, results, files=()):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in dict(files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    output.write(folder, output.RESULTS, results.model_dump_json())
    return folder
