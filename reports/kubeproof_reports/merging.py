"""Joining the shards of a run, once it is proved that they are the whole of one run."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from kubeproof_reports import output, words
from kubeproof_reports.findings import why_inconclusive
from kubeproof_reports.joining import joined_check, joined_rule
from kubeproof_reports.results import BadResults, MergedShard, Results, Shard, SpecResult, Verdict, load_folder
from kubeproof_reports.writing import write_reports

Part = tuple[Path, Results, Shard]


def merge_folders(folders: list[Path], out: Path) -> Results:
    for folder in folders:
        if output.would_clear(out, folder):
            raise BadResults(f"--out {out} would replace the shard in {folder}")
    output.prepare(out)  # First, so that a refusal leaves no earlier pass behind.
    parts = _complete([(folder, load_folder(folder)) for folder in folders])
    for place, source in _files_to_copy(parts).items():
        output.write(out, place, source.read_bytes())
    results = _joined(parts)
    write_reports(results, out)
    return results


def _complete(runs: list[tuple[Path, Results]]) -> list[Part]:
    parts: list[Part] = []
    for folder, results in runs:
        if results.shard is None:
            ending = f", or ended before it had collected its specs: {results.reason}" if results.reason else ""
            raise BadResults(f"{folder} is not a shard: its run had no --shard{ending}")
        parts.append((folder, results, results.shard))
    parts.sort(key=lambda part: part[2].index)
    _refuse_mixed("versions of kubeproof", parts, lambda results, _: results.kubeproof)
    _refuse_mixed("numbers of shards", parts, lambda _, shard: str(shard.count))
    _refuse_mixed("options", parts, lambda results, _: " ".join(results.options) or "none")
    _refuse_mixed_selections(parts)
    _refuse_mixed("targets", parts, lambda _, shard: shard.target or "none")
    # A shard that needed no cluster has no environment.
    _refuse_mixed("targets", [part for part in parts if part[1].environment], lambda results, _: _operator(results))
    _refuse_mixed("clusters", [part for part in parts if part[1].environment], lambda results, _: _cluster(results))
    _refuse_gaps_and_overlaps(parts)
    return parts


def _refuse_mixed(what: str, parts: list[Part], describe: Callable[[Results, Shard], str]) -> None:
    found = {describe(results, shard): folder for folder, results, shard in reversed(parts)}
    if len(found) > 1:
        lines = sorted(f"  {folder}: {description}" for description, folder in found.items())
        raise BadResults("\n".join([f"the shards have different {what}:", *lines]))


def _operator(results: Results) -> str:
    facts = words.facts_of(results)
    return f"{facts.get('Operator', 'no operator')} {facts.get('Digest', '')}".rstrip()


def _cluster(results: Results) -> str:
    return "{Cluster}, Kubernetes {Kubernetes}".format_map(words.facts_of(results))


def _refuse_mixed_selections(parts: list[Part]) -> None:
    first_folder, _, first = parts[0]
    for folder, _, shard in parts:
        if shard.selection != first.selection:
            sides = ((first_folder, first, shard), (folder, shard, first))
            alone = [(where, sorted({*one.selection} - {*other.selection})) for where, one, other in sides]
            how = "; ".join(f"only {where} selected {words.some(ids)}" for where, ids in alone if ids)
            how = how or f"{first_folder} and {folder} put the specs in different orders, so their markers differ"
            raise BadResults(f"the shards have different selections: {how}")


def _refuse_gaps_and_overlaps(parts: list[Part]) -> None:
    count, holders = parts[0][2].count, dict[int, Path]()
    for folder, _, shard in parts:
        if shard.index > count:
            raise BadResults(f"{folder} says that it is shard {shard.index}/{count}, and there is none such")
        if shard.index in holders:
            raise BadResults(f"overlap: {holders[shard.index]} and {folder} are both shard {shard.index}/{count}")
        holders[shard.index] = folder
    if len(holders) < count:
        missing = ", ".join(islice((f"{index}/{count}" for index in range(1, count + 1) if index not in holders), 10))
        raise BadResults(f"gap: only {len(holders)} of the {count} shards are here; missing is {missing}")
    for folder, results, shard in parts:
        ran, share = {spec.id for spec in results.specs}, set(shard.share)
        if unfinished := sorted(share - ran):
            ending = f"; it ended as {results.verdict}" + (f": {results.reason}" if results.reason else "")
            raise BadResults(f"gap: {folder} has no result for {words.some(unfinished)}{ending}")
        if foreign := sorted(ran - share):
            raise BadResults(f"overlap: {folder} has results that are not in its share: {words.some(foreign)}")


def _files_to_copy(parts: list[Part]) -> dict[Path, Path]:
    """Each file's source, by its place in the merged folder. The specs' attachments are pointed there."""
    sources: dict[Path, Path] = {}
    for folder, results, shard in parts:
        own = f"shard-{shard.index}"
        for spec in results.specs:
            for position, name in enumerate(spec.attachments):
                if (file := output.file_in(folder, name)) is None:
                    raise BadResults(f"{folder}: {spec.id} names {name!r}, which is not a file inside that folder")
                place = file.relative_to(folder.resolve())
                if place.parts[0] != output.FAILURES or sources.get(place, file) != file or spec.id in shard.divided:
                    place = Path(output.FAILURES, own, place)
                sources[place], spec.attachments[position] = file, place.as_posix()
            for finding in spec.findings if spec.id in shard.divided else ():
                finding.folder = Path(output.FAILURES, own, finding.folder).as_posix()
        logs = folder / output.CLUSTER_LOGS
        for path in () if logs.is_symlink() else logs.rglob("*"):
            if file := output.file_in(folder, path.relative_to(folder)):
                sources[Path(output.CLUSTER_LOGS, own, path.relative_to(logs))] = file
    return sources


def _joined(parts: list[Part]) -> Results:
    runs = [results for _, results, _ in parts]
    by_id = defaultdict[str, list[SpecResult]](list)
    for spec in (spec for results in runs for spec in results.specs):
        by_id[spec.id].append(spec)
    specs = sorted(map(joined_rule, by_id.values()), key=lambda spec: (spec.suite or "", spec.id))
    check = joined_check([results.check for results in runs if results.check])
    # Either a shard's verdict or a spec can spoil the whole. A pass takes both: specs may pass where no fault fired.
    verdicts, outcomes = {str(results.verdict) for results in runs}, {str(spec.outcome) for spec in specs}
    endings = (verdicts | outcomes) - {"passed"} | (verdicts & outcomes)
    worst_first: tuple[Verdict, ...] = ("interrupted", "failed", "error", "bad_usage", "passed")
    verdict: Verdict = next((each for each in worst_first if each in endings), "nothing_passed")
    why_not = why_inconclusive(specs, check) if verdict in ("passed", "nothing_passed") else None
    verdict = "inconclusive" if why_not else verdict
    reasons = (
        [why_not]
        if why_not
        else [
            f"shard {shard.index}/{shard.count}: {results.reason}"
            for _, results, shard in parts
            if results.reason
            and (results.verdict not in ("nothing_passed", "inconclusive") or verdict == "nothing_passed")
        ]
    )
    return Results(
        kubeproof=runs[0].kubeproof,
        run=runs[0].run,
        seed=runs[0].seed,
        started=min(results.started for results in runs),
        seconds=max(results.seconds for results in runs),
        verdict=verdict,
        reason="\n".join(reasons) or None,
        environment=next((results.environment for results in runs if results.environment), None),
        options=runs[0].options,
        merged=[
            MergedShard(index=shard.index, run=each.run, seed=each.seed, seconds=each.seconds, verdict=each.verdict)
            for _, each, shard in parts
        ],
        check=check,
        selected=len(specs),
        specs=specs,
    )
