"""From the counters of all of a run's processes to one file in the language's own format, and its summary."""

import json
import re
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from kubeproof.errors import ClusterError
from kubeproof.system.processes import run
from kubeproof.targets.coverage.collector import GO, PYTHON
from kubeproof_reports import output
from kubeproof_reports.results import Coverage, Function

_LARGEST = 10
_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,\S+ (\d+) (\d+)$", re.MULTILINE)
_FUNCTION = re.compile(r"^(.+):(\d+):\s+(\S+)\s+[\d.]+%$", re.MULTILINE)
_GENERATED = re.compile(r"(^|/)zz_generated[^/]*$|\.pb\.go$")


def write_coverage(folders: Sequence[Path], out: Path) -> Coverage:
    """Raises ClusterError if there is nothing to write."""
    with tempfile.TemporaryDirectory() as scratch:
        if any(any((each / GO).glob("covmeta.*")) for each in folders):
            summary, content = _of_go([each / GO for each in folders], Path(scratch))
        else:
            summary, content = _of_python([each / PYTHON for each in folders], Path(scratch))
    output.write(out, summary.file, content)
    return summary


def summary_of_go(profile: str, functions: str) -> Coverage:
    """Of what `go tool covdata` prints as textfmt and as func."""
    starts = defaultdict[str, list[tuple[int, str]]](list)
    for file, line, name in sorted(_FUNCTION.findall(functions), key=lambda each: int(each[1])):
        starts[file].append((int(line), name))
    sizes, covered = Counter[tuple[str, int, str]](), Counter[tuple[str, int, str]]()
    for file, line, statements, count in _BLOCK.findall(profile):
        position = bisect_right(starts[file], int(line), key=lambda each: each[0])
        function = (file, *(starts[file][position - 1] if position else (int(line), "a function literal")))
        sizes[function] += int(statements)
        covered[function] += int(statements) if int(count) else 0
    never_run = (
        Function(name=name, place=f"{file}:{line}", statements=size)
        for (file, line, name), size in sizes.items()
        if not covered[file, line, name] and not _GENERATED.search(file)
    )
    return _summary("Go", "cover.out", sizes.total(), covered.total(), never_run)


def _of_go(folders: list[Path], scratch: Path) -> tuple[Coverage, bytes]:
    if not any(any(each.glob("covcounters.*")) for each in folders):
        raise ClusterError("the operator never wrote its counters, as it does when it ends by itself on SIGTERM")
    inputs = f"-i={','.join(map(str, folders))}"
    run(["go", "tool", "covdata", "textfmt", inputs, "-o=cover.out"], cwd=scratch)
    functions, profile = (
        run(["go", "tool", "covdata", "func", inputs], cwd=scratch),
        (scratch / "cover.out").read_bytes(),
    )
    return summary_of_go(profile.decode(), functions.decode()), profile


def _of_python(folders: list[Path], scratch: Path) -> tuple[Coverage, bytes]:
    import coverage  # Few runs need it.

    lines, copies = defaultdict[str, set[int]](set), dict[str, str]()
    for saved in (file for each in folders for file in each.glob("*/lines.json")):
        for name, file in json.loads(saved.read_bytes()).items():
            if copy := output.file_in(saved.parent, file["copy"]):
                lines[name].update(file["lines"])
                copies.setdefault(name, str(copy))
    if not any(lines.values()):
        raise ClusterError("none of the operator's own Python ran; name its packages as `coverage` in the target file")
    data = coverage.CoverageData(str(scratch / "data"))
    data.add_lines(lines)
    data.write()
    reading = coverage.Coverage(data_file=None, config_file=False)
    reading.get_data().add_lines({copies[name]: each for name, each in lines.items()})
    reading.json_report(outfile=str(scratch / "report.json"), ignore_errors=True)
    report, names = json.loads((scratch / "report.json").read_bytes()), {copy: name for name, copy in copies.items()}
    never_run = (
        Function(
            name=name, place=f"{_short(names[str(Path(copy).resolve())])}:{each['missing_lines'][0]}", statements=size
        )
        for copy, file in report["files"].items()
        for name, each in file["functions"].items()
        if name and not each["executed_lines"] and (size := len(each["missing_lines"]))
    )
    totals = report["totals"]
    summary = _summary("Python", ".coverage", totals["num_statements"], totals["covered_lines"], never_run)
    return summary, (scratch / "data").read_bytes()


def _short(file: str) -> str:
    return "/".join(Path(file).parts[-2:])


def _summary(language: str, file: str, statements: int, covered: int, never_run: Iterable[Function]) -> Coverage:
    largest = sorted(never_run, key=lambda each: (-each.statements, each.place))[:_LARGEST]
    name = f"{output.COVERAGE}/{file}"
    return Coverage(language=language, statements=statements, covered=covered, never_run=largest, file=name)
