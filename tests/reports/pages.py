"""What the pages in the browser's tests are made of, and ways to look at them."""

from playwright.sync_api import expect

from kubeproof_reports.results import (
    Against,
    Cases,
    Change,
    Check,
    Child,
    Coverage,
    Finding,
    Function,
    Moment,
    NotUp,
    Reach,
    Requests,
    StepResult,
)
from tests.reports.made import run, spec

HOSTILE = "\"'></title></svg></pre></noscript></script>"
HOSTILE += "<img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;"
DUMP = 'failures/B/x"><img src=x>#?.log'
LARGE = "".join(f"field{number}: é\n" for number in range(30_000))
FILES = {
    DUMP: "early\n" * 9999 + HOSTILE,
    "failures/B/objects.yaml": LARGE,
    "failures/B/operator.log": "about it\n" + "about another\n" * 9999,
    "failures/B/operator-on-this-spec.log": f"about it {HOSTILE}\n",
}
PAGES = ["report.html", "comparison.html", "../check/report.html"]
STEPS = ["kubectl apply -f sample.yaml", HOSTILE]
FINDING_FILES = {
    "failures/OP-04/1/report.md": "# It does not come back",
    "failures/OP-04/1/sample.yaml": "\nkind: Site\r\nname: \u202eé\n",
    "failures/OP-04/1/test_op_04.py": f"FINDING = {HOSTILE!r}\n" * 99,
}
LOGS = {f"cluster-logs/{folder}operator.log": folder for folder in ("", "environment-2/", "environment-3/")}


def checked():
    timeline = [
        Moment(at=0, kind="created", object="Service/shop", text="created"),
        Moment(at=1, kind="step", text=f"kubectl delete {HOSTILE}"),
        Moment(at=1.1, kind="deleted", object="Service/shop", text="deleted"),
        Moment(at=9, kind="failure", text=""),
    ]
    texts = dict.fromkeys(("title", "wanted", "why", "replay"), HOSTILE) | {"folder": "failures/OP-04/1"}
    finding = Finding(id="OP-04 Service/shop", seen="a vanished thing", steps=STEPS, timeline=timeline, **texts)
    texts["folder"] = "failures/other"
    advice = Finding(id="OP-26 status", seen="none", is_advice=True, **texts)
    once = Finding(id="OP-12 at once", seen="another", doubt="it did not happen again", **texts)
    children = [Child(name="Site/shop"), *(Child(name=each, owner="Site/shop") for each in ("Service/shop", HOSTILE))]
    barely = Cases(of="faults", total=26, tried=2, judged=1, not_judged={f"the budget ended {HOSTILE}": 25})
    tried = [
        StepResult(title="a kill: not judged, as it did not strike", depth=0, started=0, seconds=9.04, failed=False)
    ]
    requests = [Requests(verb="get", resource="services", count=9, refused=5, not_found=4)]
    rules = [
        spec("OP-01", children=children, requests=requests),
        spec("OP-04", "failed", findings=[finding], attachments=[*FINDING_FILES]),
        spec("OP-12", "skipped", findings=[once]),
        spec("OP-26", "advice", findings=[advice]),
        spec("OP-29", name="test_faults_change_nothing", cases=barely, steps=tried, seconds=150),
        *(spec(each, "skipped", reason="no release") for each in ("OP-31", "OP-45")),
    ]
    reached = {"spec.metrics.enabled": ["Service/shop-metrics", HOSTILE], "spec.metrics.path": [], "spec.size": ["a"]}
    check = Check(
        not_up=[NotUp(sample="shop.yaml", why=f"its pod does not start: `{HOSTILE}`")],
        reach=Reach(fields=4, switches=1, untried_fields=["spec.metrics.port"], children=reached),
        against=Against(base="main", children=[Change(subject="Service/shop", removed=["80"], added=[HOSTILE])]),
    )
    never_run = [Function(name="backUp", place="backup.go:7", statements=30)]
    coverage = Coverage(language="Go", statements=200, covered=50, never_run=never_run, file="coverage/cover.out")
    rules = [each.model_copy(update={"suite": "operator"}) for each in rules]
    return run(*rules, check=check, coverage=coverage)


def shown(page):
    return [text[0] for text in page.locator("[data-suite]:visible .name b").all_text_contents()]


def open_everything(page):
    for _ in ("the specs", "what they have unfolded"):
        page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
        expect(page.locator("noscript")).to_have_count(0)
    expect(page.locator("pre[data-packed], .file pre:text('unpacks this file')")).to_have_count(0)
