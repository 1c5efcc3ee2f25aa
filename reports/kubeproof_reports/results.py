"""The format of results.json, version 1."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, FailFast, Field, NonNegativeInt, PositiveInt, ValidationError

from kubeproof_reports.output import RESULTS, file_in

__all__ = ["BadResults", "Results"]

Outcome: TypeAlias = Literal["passed", "failed", "error", "skipped", "unsupported", "known_failure", "advice"]
Verdict: TypeAlias = Literal["passed", "failed", "interrupted", "error", "bad_usage", "nothing_passed", "inconclusive"]
Exercised: TypeAlias = Literal["operator", "dialect", "nothing", "unknown"]

EXIT_STATUS: dict[Verdict, int] = {
    "passed": 0,
    "failed": 1,
    "interrupted": 2,
    "error": 3,
    "bad_usage": 4,
    "nothing_passed": 5,
    "inconclusive": 5,
}
WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "known_failure", "advice", "passed", "skipped", "unsupported")

LARGEST_MIB = 64
MOST_VALUES = 4_000_000
MOST_SPECS = 100_000

_T = TypeVar("_T")
_List: TypeAlias = Annotated[list[_T], FailFast()]  # Or a million bad items make a million errors.
_Seconds: TypeAlias = Annotated[float, Field(gt=-1e12, lt=1e12)]


class BadResults(ValueError):
    """The message names the file, and says what is wrong with it."""


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)  # A worker uses few of them.


class StepResult(_Record):
    title: str
    depth: NonNegativeInt
    started: _Seconds
    seconds: _Seconds
    failed: bool


class Detail(_Record):
    """One thing that a failed check saw. If it is a comparison, `as_wanted` is set, and `text` puts it in words."""

    text: str
    object: str | None = None
    """Such as "Pod web-0", or "pods created" for one of the operator's counts."""
    path: str | None = None
    """Of a field. None for a count."""
    wanted: Any = None
    seen: Any = None
    as_wanted: bool | None = None


class Failure(_Record):
    headline: str
    """What a check expected, or else the exception."""
    details: _List[Detail] = []
    ending: str = ""
    """How long the check waited, or why it stopped."""
    traceback: str | None = None
    step: str | None = None
    location: str | None = None
    faults: _List[str] = []
    not_dumped: _List[str] = []


class Moment(_Record):
    at: _Seconds
    kind: Literal["created", "changed", "deleted", "gap", "fault", "failure", "step"]
    """A step is only in a finding's timeline."""
    object: str | None = None
    """Such as "Pod web-0"; None for what concerns the whole spec."""
    text: str


class Requests(_Record):
    verb: str
    resource: str
    group: str | None = None
    """Empty for the core group. None in older results."""
    count: NonNegativeInt
    refused: NonNegativeInt
    """All that were answered with an error."""
    not_found: NonNegativeInt = 0
    """Those of them whose error was 404, which is how an operator learns that it has something to create."""

    @property
    def title(self) -> str:
        return f"{self.verb} {with_group(self.resource, self.group)}"

    @property
    def is_work(self) -> bool:
        """Whether any was an accepted write. A lease is renewed whatever happens, and a review changes nothing."""
        is_read = self.verb in ("get", "list", "watch") or self.resource.startswith("/")
        is_idle = self.resource in ("leases", "serviceaccounts/token") or self.resource.endswith("reviews")
        is_built_in = not self.group or self.group.endswith(".k8s.io")
        return not is_read and not (is_idle and is_built_in) and self.count > self.refused


class Trial(_Record):
    """One fault tried on one spec."""

    fault: str
    """As `--fault` takes it."""
    sentence: str
    outcome: Literal["survived", "finding", "not_fired", "not_reproduced", "inconclusive"]
    seconds: _Seconds
    detail: str | None = None


class Finding(_Record):
    """One bug, or one piece of advice, of a spec that can have several."""

    id: str
    title: str
    wanted: str
    seen: str
    why: str = ""
    is_advice: bool = False
    accepted: str | None = None
    """The maintainer's reason to live with it."""
    doubt: str | None = None
    """Why it is not confirmed, such as that it was seen only once."""
    keeps_from_passing: bool = False
    operator: str = ""
    """Its name and version."""
    instances: _List[str] = []
    """The ids of all that fails in this same way."""
    steps: _List[str] = []
    requests: _List[str] = []
    log: _List[str] = []
    timeline: _List[Moment] = []
    """Of the trial that confirmed it."""
    replay: str
    folder: str
    """Of its report and manifests, which are among the spec's attachments."""

    @property
    def kind(self) -> Literal["finding", "advice", "accepted", "unconfirmed"]:
        if self.accepted:
            return "accepted"
        if self.doubt:
            return "unconfirmed"
        return "advice" if self.is_advice else "finding"


class Cases(_Record):
    """How much of a rule was put to the test."""

    of: str = "cases"
    """What they are, such as fields or faults."""
    total: NonNegativeInt
    tried: NonNegativeInt
    judged: NonNegativeInt
    not_judged: dict[str, NonNegativeInt] = {}
    """How many for each reason, also of those that were not tried."""

    @property
    def is_barely_tried(self) -> bool:
        return 0 < 3 * self.judged < self.total


class NotUp(_Record):
    sample: str
    why: str
    accepted: str | None = None


class Reach(_Record):
    """How many of the schemas' fields the operator was given another value in. An embedded Kubernetes type is one."""

    fields: NonNegativeInt
    switches: NonNegativeInt
    """Those of them that are booleans or enums."""
    untried_fields: _List[str] = []
    untried_switches: _List[str] = []
    children: dict[str, _List[str]] = {}
    """For each field that was tried, the children that it was seen to change."""


class Change(_Record):
    """One difference between two builds, as the lines that only one of them has."""

    subject: str
    spec: str | None = None
    """For a child, the sample and the edits that show it."""
    removed: _List[str] = []
    added: _List[str] = []


class Against(_Record):
    """What differs from another build."""

    base: str
    broken: str | None = None
    """Why a sample that the base acts on gets nowhere. No rule is judged then."""
    new: _List[str] = []
    shared: _List[str] = []
    """These two are the ids of findings and advice."""
    gone: _List[str] = []
    children: _List[Change] = []
    upgrade: _List[Change] = []
    definitions: _List[Change] = []
    rights: _List[Change] = []
    compared: NonNegativeInt = 0
    """How many specs' children were."""
    doubtful: NonNegativeInt = 0
    """How many more differed once, with no time for a second look."""

    @property
    def is_empty(self) -> bool:
        changes = (self.children, self.upgrade, self.definitions, self.rights)
        return not (self.broken or self.new or self.gone or any(changes))


class Check(_Record):
    """What `kubeproof check` has to say of a run as a whole."""

    not_up: _List[NotUp] = []
    supplied: _List[str] = []
    """What the samples assumed of the cluster."""
    notes: _List[str] = []
    minimum: dict[str, PositiveInt] = {}
    """How many rules, cases, or cases of one rule must be judged."""
    reach: Reach | None = None
    against: Against | None = None


class Function(_Record):
    name: str
    place: str
    """Its file and line."""
    statements: NonNegativeInt


class Coverage(_Record):
    """How much of the operator's own code ran."""

    language: str
    statements: NonNegativeInt
    covered: NonNegativeInt
    never_run: _List[Function] = []
    """The largest, apart from generated ones."""
    file: str
    """In the language's own format, relative to the folder of results.json."""


class Child(_Record):
    """A sample, or an object that came of it."""

    name: str
    """Such as Service/web."""
    owner: str | None = None
    """Another's name. None for a sample."""


class Repetition(_Record):
    """One of the runs of a spec under --repeat."""

    outcome: Outcome
    started: _Seconds
    seconds: _Seconds
    reason: str | None = None
    message: str | None = None


class SpecResult(_Record):
    id: str
    name: str
    file: str | None = None
    """The test's, as in pytest's node id."""
    suite: str | None = None
    level: str | None = None
    feature: str | None = None
    requirement: str | None = None
    outcome: Outcome
    started: _Seconds
    """Seconds since the epoch."""
    seconds: _Seconds
    reason: str | None = None
    """Why it was skipped or unsupported, or the declared reason of a known failure."""
    exercised: Exercised | None = None
    """What a pass of a suite's spec was seen to reach: the build under test, or what the target's dialect gives."""
    message: str | None = None
    """The failure, as the terminal shows it."""
    failure: Failure | None = None
    """The same as data. Older results have only the message, as has a spec whose worker died."""
    causes: _List[str] = []
    """The likely causes of the failure, the most telling first."""
    replay: str | None = None
    """The command that runs the failure again."""
    steps: _List[StepResult] = []
    timeline: _List[Moment] = []
    """Of a failure only."""
    timeline_omitted: NonNegativeInt = 0
    """How many earlier moments only the dump has."""
    requests: _List[Requests] = []
    """The operator's, if it ran as a process."""
    hot_loops: _List[str] = []
    trials: _List[Trial] = []
    findings: _List[Finding] = []
    cases: Cases | None = None
    children: _List[Child] = []
    note: str | None = None
    """How far it got, such as how many fields it tried."""
    attachments: _List[str] = []
    """Relative to the folder of results.json."""
    runs: _List[Repetition] = []
    """All of them, if it ran more than once. The other fields are then those of the first of the worst."""

    @property
    def is_flaky(self) -> bool:
        outcomes = {run.outcome for run in self.runs}
        return not outcomes.isdisjoint({"passed", "advice"}) and not outcomes.isdisjoint({"failed", "known_failure"})

    @property
    def title(self) -> str:
        return self.id if self.id.endswith(self.name) else f"{self.id} {self.name}"


class Operator(_Record):
    name: str
    version: str | None
    run_as: str
    digest: str | None = None
    """The sha256 of the binary or image that was really tested."""


class Environment(_Record):
    cluster: str
    kubernetes: str
    real_containers: bool
    operator: Operator | None


class Shard(_Record):
    index: PositiveInt
    count: PositiveInt
    target: str | None
    """The target's name and the sha256 of its file, known even where no spec of this shard needed the operator."""
    selection: _List[str]
    """The ids of all the shards' specs, in the order in which the shards take them."""
    divided: _List[str] = []
    """Those of them that every shard has, each with a share of their cases."""

    @property
    def share(self) -> list[str]:
        whole = [each for each in self.selection if each not in self.divided]
        return [*whole[self.index - 1 :: self.count], *self.divided]


class MergedShard(_Record):
    index: PositiveInt
    run: str
    seed: int
    seconds: _Seconds
    verdict: Verdict


class Results(_Record):
    """One run, as in its results.json."""

    version: Literal[1] = 1
    kubeproof: str
    run: str
    seed: int
    started: AwareDatetime
    seconds: _Seconds
    verdict: Verdict
    reason: str | None = None
    """What went wrong with the run as a whole."""
    environment: Environment | None = None
    options: _List[str] = []
    """Those that make the specs harder to pass, such as --repeat=5 and --faults."""
    shard: Shard | None = None
    merged: _List[MergedShard] = []
    """The shards that this was joined from. `run` and `seed` are then the first one's."""
    check: Check | None = None
    coverage: Coverage | None = None
    selected: NonNegativeInt
    """More than there are specs, if the run was cut short."""
    specs: Annotated[_List[SpecResult], Field(max_length=MOST_SPECS)]

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            with file.open("rb") as stream:
                content = stream.read((LARGEST_MIB << 20) + 1)
            if excess := excess_of(content):
                raise BadResults(f"{file} {excess}")
            results = cls.model_validate_json(content.decode("utf-8-sig"))
        except OSError as error:
            raise BadResults(f"cannot read {file}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise BadResults(f"{file} is not UTF-8 text: {error.reason} at byte {error.start}") from None
        except ValidationError as error:
            raise BadResults(f"{file} {_complaint(error)}") from None
        if repeated := [name for name, times in Counter(spec.id for spec in results.specs).items() if times > 1]:
            raise BadResults(f"{file} has more than one result for {repeated[0]}")
        return results

    def counts(self) -> Counter[Outcome]:
        """The worst first."""
        return Counter(sorted((spec.outcome for spec in self.specs), key=WORST_FIRST.index))

    @property
    def exit_status(self) -> int:
        """A shard may get nothing that it can pass. Whether any spec passed is then for the merge to say."""
        if self.verdict == "nothing_passed" and self.shard and self.shard.count > 1 and self.shard.selection:
            return EXIT_STATUS["passed"]
        return EXIT_STATUS[self.verdict]


def excess_of(content: bytes) -> str | None:
    """The limit that a results.json is beyond, told without parsing it."""
    if len(content) > LARGEST_MIB << 20:
        return f"is larger than the limit of {LARGEST_MIB} MiB"
    if sum(map(content.count, (b",", b"[", b"{"))) > MOST_VALUES:
        return f"has more than {MOST_VALUES:,} values, counted by its commas and brackets"
    return None


def with_group(resource: str, group: str | None) -> str:
    """As kubectl names it: pods, jobs.batch or jobs.batch/status."""
    plural, slash, subresource = resource.partition("/")
    return f"{plural}.{group}{slash}{subresource}" if group else resource


def folded(runs: list[SpecResult]) -> SpecResult:
    """One result for all the runs of a spec."""
    if len(runs) == 1:
        return runs[0]
    runs = sorted(runs, key=lambda run: run.started)
    worst = min(runs, key=lambda run: WORST_FIRST.index(run.outcome))
    of_all = {
        "runs": [Repetition.model_validate(run, from_attributes=True) for run in runs],
        "attachments": list(dict.fromkeys(name for run in (worst, *runs) for name in run.attachments)),
        "hot_loops": list(dict.fromkeys(loop for run in (worst, *runs) for loop in run.hot_loops)),
    }
    return worst.model_copy(update=of_all)


def load_folder(folder: Path) -> Results:
    if not folder.is_dir():
        raise BadResults(f"{folder} is not a folder; name the one that a run had as --out")
    if not file_in(folder, RESULTS):
        raise BadResults(f"{folder} has no {RESULTS} of its own: it is not a run's --out, or that run did not end")
    return Results.load(folder / RESULTS)


def _complaint(error: ValidationError) -> str:
    first, *others = error.errors(include_url=False)
    if first["type"] == "json_invalid":
        return f"is cut short or is not JSON: {first['ctx']['error']}"
    if first["loc"] == ("version",) and isinstance(first["input"], int) and first["input"] > 1:
        return f"is version {first['input']}, and needs a newer kubeproof; this one reads version 1"
    place = ".".join(map(str, first["loc"])) or "the whole"
    return f"is not kubeproof's results: {place}: {first['msg']}" + (f", and {len(others)} more" if others else "")
