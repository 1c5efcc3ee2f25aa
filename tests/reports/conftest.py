import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from kubeproof.cli import main
from kubeproof_reports.results import Detail, Failure, Moment, Requests, StepResult, Trial
from kubeproof_reports.writing import write_reports
from tests.reports.made import environment, run, saved, spec
from tests.reports.pages import FILES, FINDING_FILES, HOSTILE, LOGS, PAGES, checked


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing = pytest.fail if os.environ.get("KUBEPROOF_NEEDS_BROWSER") else pytest.skip
        missing("it needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    moments = [Moment(at=at / 100, kind="created", object=f"Pod web-{at}", text="created") for at in range(999)]
    moments += [
        Moment(at=1, kind="changed", object=f"Job {HOSTILE}", text=HOSTILE),
        Moment(at=2, kind="fault", text=HOSTILE),
        Moment(at=10, kind="failure", text="FAILURE"),
    ]
    texts = dict.fromkeys(("name", "suite", "level", "feature", "requirement", "reason", "replay"), HOSTILE)
    failure = spec(
        f"B{HOSTILE}",
        "failed",
        runs=["passed", "failed"],
        message=f"wanted 2, seen 3\n{HOSTILE}\n{'w' * 500}",
        failure=Failure(
            headline=HOSTILE,
            details=[Detail(text=f"seen 3 {HOSTILE} {'w' * 500}", as_wanted=False)],
            faults=["The operator was killed."],
        ),
        causes=[HOSTILE],
        steps=[StepResult(title=HOSTILE, depth=0, started=0, seconds=10, failed=True)],
        timeline=moments,
        requests=[Requests(verb="update", resource=HOSTILE, count=900, refused=4)],
        hot_loops=[HOSTILE],
        trials=[Trial(fault=HOSTILE, sentence=HOSTILE, outcome="finding", seconds=1, detail=HOSTILE)],
        attachments=[*FILES, "../secret"],
        **texts,
    )
    others = [spec("A", name="test_pods_start"), spec("C", "unsupported"), spec("D", suite="queues", seconds=40)]
    results = run(failure, *others, night=1, reason=HOSTILE, environment=environment(operator=HOSTILE))
    folder = saved(
        tmp_path_factory.mktemp("pages") / "out", results, FILES | {"cluster-logs/operator.log": "at the start"}
    )
    (folder.parent / "secret").write_text("not to be read")
    write_reports(results, folder)
    before = run(spec(failure.id), *others, environment=environment(operator=HOSTILE, digest="sha256:bb"))
    beside = run(failure, spec("A"), spec("C"), spec("D", suite="queues"))
    for name, each in (("before", before), ("beside", beside), ("check", checked())):
        write_reports(each, saved(folder.with_name(name), each, FINDING_FILES | LOGS))
    runs = [folder, folder.with_name("beside"), "--earlier", folder.with_name("before")]
    assert main(["compare", *map(str, runs), f"--out={folder / 'comparison.html'}"]) == 0
    return folder


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def visit(tab, folder):
    """Nothing may be fetched, run by mistake or refused by the page's own policy."""
    seen = []
    listeners = {
        "request": lambda request: seen.append(request.url.partition("#")[0]),
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error),
        "dialog": lambda dialog: (seen.append(dialog.message), dialog.dismiss()),
    }

    def visit(name, fragment=""):
        tab.goto("about:blank")
        tab.goto((folder / name).resolve().as_uri() + fragment)
        return tab

    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert {each for each in seen if not str(each).startswith("blob:")} <= {
        (folder / name).resolve().as_uri() for name in PAGES
    }
