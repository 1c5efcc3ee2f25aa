"""The meaning of every check, in the plainest code. A state maps each widget's name to what it holds."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Widget:
    uid: str
    colour: str
    generation: int = 1
    ready: bool | None = None
    observed: int = 0
    """The generation that its Ready condition is about."""


def is_ready(widget, current):
    return widget.ready is True and (not current or widget.observed == widget.generation)


FILTERS = {
    "any": lambda widget, current: True,
    "red": lambda widget, current: widget.colour == "red",
    "ready": is_ready,
    "no status": lambda widget, current: widget.ready is None,
}


def holds(check, widgets, current=False):
    """`widgets` are those that the subject names. With `current`, a stale condition does not match."""
    passing = [widget for widget in widgets if FILTERS[check.filter](widget, current and not check.by_function)]
    return {
        "exists": bool(widgets),
        "gone": not widgets,
        "has": bool(passing),
        "each": bool(widgets) and passing == widgets,
        "count": len(passing) == check.number,
        "at_most": len(passing) <= check.number,
        "at_least": len(passing) >= check.number,
    }[check.name]


@dataclass
class Record:
    states: list = field(default_factory=lambda: [{}])
    before_write: int = 0
    cursor: int = 0

    def change(self, name, widget, *, by_the_spec):
        """None deletes it."""
        state = {key: each for key, each in (self.states[-1] | {name: widget}).items() if each}
        if by_the_spec:
            self.before_write, self.cursor = len(self.states) - 1, len(self.states)
        self.states.append(state)

    def write_elsewhere(self):
        self.before_write = self.cursor = len(self.states) - 1

    def eventually(self, subject, check):
        """The widgets of the first state that counts, or None."""
        views = [subject.among(state) for state in self.states]
        asks_for_absence = check.name in ("has", "each") and check.filter == "no status" and not check.by_function
        held = [holds(check, view) or (asks_for_absence and not view) for view in views]
        for index in range(self.cursor, len(views)):
            is_outdated = all(held[self.before_write : index + 1]) and not all(held[index:])
            if holds(check, views[index]) and holds(check, views[index], current=True) and not is_outdated:
                self.cursor = index
                return views[index]
        return None

    def always(self, subject, check, expected, start):
        return all(holds(check, subject.among(state)) == expected for state in self.states[start:])
