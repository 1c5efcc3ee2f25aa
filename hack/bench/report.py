"""Writing the reports of a very large run."""

import random
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from hack.bench.figure import Figure
from kubeproof_reports import output
from kubeproof_reports.results import Environment, Moment, Operator, Requests, Results, SpecResult, StepResult, Trial
from kubeproof_reports.writing import write_reports

SPECS, FAILING_EVERY, CROWDED_EVERY = 2000, 10, 200
BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
DUMP_LINES = {"timeline.txt": 60, "operator.log": 500, "objects.yaml": 400, "events.txt": 20, "summary.txt": 20}


def spec_of(number: int, folder: Path) -> SpecResult:
    lot, began = random.Random(number), BEGAN.timestamp() + number
    titles = ["Create three nodes", "Each node gets one pod", "Finish each pod as it starts"]
    spec = SpecResult(
        id=f"X-{number:04}",
        name="test_parallelism_caps_active_pods",
        suite=f"suite-{number // 500}",
        level="core",
        feature=f"feature-{number % 12}",
        requirement="A job MUST never have more active pods than its parallelism, and MUST finish on every node.",
        outcome="passed",
        started=began,
        seconds=lot.uniform(3, 4),
        steps=[
            StepResult(title=each, depth=0, started=began + at, seconds=1, failed=False)
            for at, each in enumerate(titles)
        ],
        requests=[
            Requests(verb=verb, resource=resource, count=lot.randint(1, 9), refused=lot.randint(0, 1))
            for verb in ("create", "update")
            for resource in ("pods", "jobs/status", "events")
        ],
        trials=[
            Trial(fault=f"kill at create pods {n}", sentence=f"Killed at pod {n}", outcome="survived", seconds=2)
            for n in (1, 2)
        ],
    )
    if number % FAILING_EVERY == 0:
        fail(spec, 1000 if number % CROWDED_EVERY == 0 else 8, folder, lot)
    return spec


def fail(spec: SpecResult, objects: int, folder: Path, lot: random.Random) -> None:
    pods = [f"Pod web-{number}" for number in range(objects)]
    change = 'status.phase: "Pending" -> "Running", status.conditions[Ready].status: "True", status.podIP: "10.0.0.7"'
    spec.outcome, spec.steps[-1].failed = "failed", True
    spec.message = "\n".join(["Expected at most 2 active pods:", "  wanted at most 2, seen 3", *pods[:20]])
    spec.causes, spec.replay = ["Pod web-7 is unschedulable"], f"kubeproof run {spec.suite} --focus={spec.id}"
    spec.hot_loops = ["update jobs/status, 400 times in 2 s"] * (objects > 8)
    for number in range(max(objects, 50)):
        at, is_new = spec.started + 2.5 * (number + lot.random()) / max(objects, 50), number < objects
        kind, text = ("created", "created") if is_new else ("changed", change)
        spec.timeline.append(Moment(at=at, kind=kind, object=pods[number % objects], text=text))
    spec.timeline += [
        Moment(at=spec.started + 1.2, kind="fault", text="The operator was killed as it created pod 2"),
        Moment(at=spec.started + 3, kind="failure", text="FAILURE"),
    ]
    (folder / output.FAILURES / spec.id).mkdir(parents=True)
    for name, lines in DUMP_LINES.items():
        spec.attachments.append(f"{output.FAILURES}/{spec.id}/{name}")
        (folder / spec.attachments[-1]).write_text(f"{change}\n" * lines)


def timed(folder: Path) -> float:
    output.prepare(folder)
    operator = Operator(name="example", version="1.0", run_as="process")
    results = Results(
        kubeproof="0",
        run="bench",
        seed=1,
        started=BEGAN,
        seconds=SPECS,
        verdict="failed",
        environment=Environment(cluster="local", kubernetes="v1.34.3", real_containers=False, operator=operator),
        selected=SPECS,
        specs=[spec_of(number, folder) for number in range(SPECS)],
    )
    began = time.perf_counter()
    write_reports(results, folder)
    return time.perf_counter() - began


def report() -> Iterator[Figure]:
    """Each spec has steps, requests and faults. 200 fail, with timelines and dumps; ten of those have 1,000 objects."""
    yield Figure("Every report of 2,000 specs", [timed(Path.cwd()) for _ in range(5)], "s", at_most=5)
    yield Figure("Its page", [Path("report.html").stat().st_size / 1e6], "MB")
    yield Figure("Opening that page in Chromium, and searching it", [*opened(Path("report.html"))], "s", at_most=2)


def opened(page: Path) -> Iterator[float]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for _ in range(5):
            tab = browser.new_page()
            began = time.perf_counter()
            tab.goto(page.absolute().as_uri())
            tab.fill("#text", "unschedulable")
            tab.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")
            yield time.perf_counter() - began
            assert tab.text_content("#shown") == f"{SPECS // FAILING_EVERY} of {SPECS}"
            tab.close()
