"""The layout of a failure's timeline. Every place is a percentage of the picture's width."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import pairwise

from kubeproof_reports.results import Finding, Moment, SpecResult

_OWN_LANES = 16
_SHARED_LANES = 6
_STEPS = 16
_LISTED = 30
_QUIETS = 3
_QUIET_WIDTH = 14
_LEFT, _RIGHT = 1.5, 98.5


class Scale:
    """Linear, except that long waits are drawn short: or a timeout would squeeze all that happened into a corner."""

    def __init__(self, times: list[float]) -> None:
        times = sorted(set(times))
        self.origin, end = times[0], max(times[-1], times[0] + 0.001)
        busy, waits = end - self.origin, []
        for begin, until in sorted(pairwise(times), key=lambda pair: pair[0] - pair[1])[:_QUIETS]:
            if until - begin >= max(1, busy / 3) and until - begin < busy:
                waits.append((begin, until))
                busy -= until - begin
        per_second = (_RIGHT - _LEFT - _QUIET_WIDTH * len(waits)) / busy
        self._times, self._places = [self.origin], [_LEFT]
        self.quiets: list[tuple[float, float, float]] = []
        """The left edge, width and seconds of each wait."""
        for begin, until in sorted(waits):
            left = self._places[-1] + (begin - self._times[-1]) * per_second
            self._times += [begin, until]
            self._places += [left, left + _QUIET_WIDTH]
            self.quiets.append((round(left, 1), _QUIET_WIDTH, until - begin))
        self._times.append(end)
        self._places.append(_RIGHT)

    def place(self, at: float) -> float:
        return round(_interpolate(at, self._times, self._places), 1)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Places, with their seconds since the origin."""
        inner = [x for x in (25, 50, 75) if not any(left < x < left + width for left, width, _ in self.quiets)]
        return [(x, _interpolate(x, self._places, self._times) - self.origin) for x in (_LEFT, *inner, _RIGHT)]


class Lane:
    def __init__(self, title: str, moments: list[Moment], scale: Scale) -> None:
        self.title = title
        self.is_shared = moments[0].object != title
        is_gone = moments[-1].kind == "deleted" and not self.is_shared
        self.left = scale.place(moments[0].at) if moments[0].kind == "created" else _LEFT
        self.right = scale.place(moments[-1].at) if is_gone else _RIGHT
        self.marks = _marks(moments, scale, apart=1)
        self.listed = moments[-_LISTED:]
        self.unlisted = len(moments) - len(self.listed)


class Picture:
    """Of a spec or a finding that has a timeline."""

    def __init__(self, subject: SpecResult | Finding) -> None:
        moments = sorted(subject.timeline, key=lambda moment: moment.at)
        self.steps = [] if isinstance(subject, Finding) else subject.steps[-_STEPS:]
        said = subject.seen if isinstance(subject, Finding) else " ".join([subject.message or "", *subject.causes])
        edges = [edge for step in self.steps for edge in (step.started, step.started + step.seconds)]
        self.scale = Scale([*edges, *(moment.at for moment in moments)])
        rules = [moment for moment in moments if moment.object is None or moment.kind == "fault"]
        self.rules = _marks(rules, self.scale, apart=0.1)
        """Faults, gaps, a trial's steps and the failure, which cross every lane."""
        titles = _lane_titles(said, [moment.object for moment in moments if moment.object is not None])
        by_title: defaultdict[str, list[Moment]] = defaultdict(list)
        for moment in moments:
            if moment.object is not None:
                by_title[titles[moment.object]].append(moment)
        lanes = [Lane(title, members, self.scale) for title, members in by_title.items()]
        self.lanes = sorted(lanes, key=lambda lane: lane.is_shared)


def _lane_titles(failure: str, objects: list[str]) -> dict[str, str]:
    """In a crowd, own lanes go first to objects of rare kinds, then to those that the failure names."""
    changes = Counter(objects)
    kinds = {name: re.split("[ /]", name)[0] for name in changes}
    of_kind = Counter(kinds.values())
    named = set(re.findall(r"[\w.-]*\w", failure))

    def rank(name: str) -> tuple[bool, bool, int]:
        is_named = re.split("[ /]", name)[-1] in named
        return of_kind[kinds[name]] > 2, not is_named, -changes[name]

    ranked = sorted(changes, key=rank)
    crowd = ranked[_OWN_LANES:] if len(ranked) > _OWN_LANES + 1 else []
    sizes = dict(Counter(kinds[name] for name in crowd).most_common(_SHARED_LANES))
    rest = len(crowd) - sum(sizes.values())
    titles = {name: name for name in ranked}
    for name in crowd:
        size = sizes.get(kinds[name])
        titles[name] = name if (size or rest) == 1 else f"{size} more: {kinds[name]}" if size else f"{rest} others"
    return titles


def _marks(moments: list[Moment], scale: Scale, *, apart: float) -> list[tuple[float, Moment]]:
    """Of the moments of one kind that would be drawn over each other, the last."""
    placed = ((scale.place(moment.at), moment) for moment in moments)
    return list({(place // apart, moment.kind): (place, moment) for place, moment in placed}.values())


def _interpolate(value: float, known: list[float], wanted: list[float]) -> float:
    index = min(max(bisect_right(known, value), 1), len(known) - 1)
    span = known[index] - known[index - 1]
    share = (value - known[index - 1]) / span if span else 1
    return wanted[index - 1] + share * (wanted[index] - wanted[index - 1])
