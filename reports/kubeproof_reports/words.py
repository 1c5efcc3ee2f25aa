"""The phrases that the terminal and all the reports share."""

import re
from collections import Counter
from collections.abc import Iterable

from kubeproof_reports.results import Check, Coverage, Results, SpecResult

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# With those that reverse the direction of what follows.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_OF_RULES = {"failed": "finding", "skipped": "not judged", "known_failure": "accepted"}


def spaced(name: str) -> str:
    return name.replace("_", " ")


def label_of(outcome: str) -> str:
    """As a line of the terminal begins. Certificates hold such lines, so it cannot change."""
    return spaced(outcome).upper()


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", _COLOUR_CODE.sub("", text).replace("\r\n", "\n"))


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def counted(outcomes: Iterable[str]) -> str:
    return ", ".join(f"{count} {spaced(outcome)}" for outcome, count in Counter(outcomes).most_common())


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def duration(seconds: float) -> str:
    if seconds < 99.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def suite_of(spec: SpecResult) -> str:
    return spec.suite or "tests"


def name_of(spec: SpecResult) -> str:
    """What the test's name adds to its id."""
    return "" if spec.id.endswith(spec.name) else spaced(spec.name.removeprefix("test_"))


def caveat_of(spec: SpecResult) -> str | None:
    return "it passed without exercising the operator, and says nothing of it" if spec.exercised == "nothing" else None


def extent_of(spec: SpecResult) -> str | None:
    """How much of a rule was judged."""
    if spec.cases is None:
        return None
    extent = f"judged {spec.cases.judged} of {spec.cases.total} {spec.cases.of}"
    return f"barely tried: {extent}" if spec.cases.is_barely_tried else extent


def standing_of(spec: SpecResult) -> str:
    """Its outcome, in the words of `check` if it is a rule."""
    if spec.outcome == "skipped" and spec.findings:
        return "not confirmed"
    if spec.outcome == "passed" and spec.cases and spec.cases.judged < spec.cases.total:
        return "barely tried" if spec.cases.is_barely_tried else "partly judged"
    return _OF_RULES.get(spec.outcome, spaced(spec.outcome))


def line_of(spec: SpecResult) -> str:
    """What the terminal shows once it has ended."""
    parts = [spec.id, name_of(spec), f"({spec.seconds:.1f} s)", spec.reason and f"- {spec.reason}"]
    parts += [f"- {extent_of(spec)}"] if spec.cases and spec.cases.judged else []
    return f"{label_of(spec.outcome):7} {' '.join(filter(None, parts))}"


def reach_of(check: Check) -> list[str]:
    """How much of the schemas was tried."""
    if (reach := check.reach) is None:
        return []
    fields, switches = reach.fields - len(reach.untried_fields), reach.switches - len(reach.untried_switches)
    untried = [*dict.fromkeys([*reach.untried_switches, *reach.untried_fields])]
    tried = f"tried {fields} of {reach.fields} fields, and {switches} of {reach.switches} switches"
    return [tried + (f"; not {some(untried)}" if untried else "")]


def coverage_of(coverage: Coverage) -> list[str]:
    """The share, and then the largest functions that never ran."""
    share = f"{coverage.covered * 1000 // max(coverage.statements, 1) / 10}%"
    ran = f"{share} of the operator's statements ran ({coverage.covered} of {coverage.statements}); see {coverage.file}"
    return [ran, *(f"never ran: {x.name} at {x.place}, {x.statements} statements" for x in coverage.never_run)]


def name_in_dump(attachment: str) -> str:
    return "/".join(attachment.split("/")[2:]) or attachment


def runs_of(spec: SpecResult) -> str:
    return f"{counted(run.outcome for run in spec.runs)} in {len(spec.runs)} runs"


def faults_of(results: Results) -> str:
    return counted(trial.outcome for spec in results.specs for trial in spec.trials)


def place_of(results: Results) -> str:
    """The cluster, with Kubernetes' minor version: a patch release does not start a new history."""
    if (environment := results.environment) is None:
        return "no cluster"
    return f"{environment.cluster} {'.'.join(environment.kubernetes.removeprefix('v').split('.')[:2])}"


def repeat_and_fault_options(results: Results) -> str:
    """The options without their amounts, which may change from night to night within one history."""
    options = (option for option in results.options if not option.startswith("--fault-budget"))
    return " ".join(re.sub(r"^--repeat=.*", "--repeat", option) for option in options)


def start_of(results: Results) -> str:
    return f"{results.started:%Y-%m-%d %H:%M %Z}"


def facts_of(results: Results) -> dict[str, str]:
    facts: dict[str, str | None] = {}
    if environment := results.environment:
        if operator := environment.operator:
            facts["Operator"] = f"{operator.name} {operator.version or ''}".rstrip() + f" ({operator.run_as})"
            facts["Digest"] = operator.digest
        facts["Cluster"] = environment.cluster + ("" if environment.real_containers else ", simulated nodes")
        facts["Kubernetes"] = environment.kubernetes
    facts |= {
        "Did not exercise it": some([spec.id for spec in results.specs if spec.exercised == "nothing"]),
        "Options": " ".join(results.options),
        "Shard": f"{results.shard.index} of {results.shard.count}" if results.shard else None,
        "Merged from": f"{len(results.merged)} shards" if results.merged else None,
        "Started": start_of(results),
        "Took": duration(results.seconds),
        "Seed": ", ".join(dict.fromkeys(str(each.seed) for each in results.merged)) or str(results.seed),
        "Run": some([each.run for each in results.merged]) or results.run,
        "kubeproof": results.kubeproof,
    }
    return {name: value for name, value in facts.items() if value}


def headline(results: Results) -> str:
    line = f"{label_of(results.verdict)} ({counted(spec.outcome for spec in results.specs) or 'no spec ran'})"
    if results.shard:
        line += f" in shard {results.shard.index}/{results.shard.count}"
    if environment := results.environment:
        line += f" on {environment.cluster} Kubernetes {environment.kubernetes}"
        if environment.operator:
            line += f" against {environment.operator.name} ({environment.operator.run_as})"
            if idle := sum(spec.exercised == "nothing" for spec in results.specs):
                line += f", which {idle} of the passes did not exercise"
    if every := [spec.cases for spec in results.specs if spec.cases]:
        judged, total = sum(each.judged for each in every), sum(each.total for each in every)
        line += (
            f"; judged {judged} of {total} cases, of {sum(bool(each.judged) for each in every)} of {len(every)} rules"
        )
        if barely := sum(each.is_barely_tried for each in every):
            line += f", {barely} of them barely"
    return line
