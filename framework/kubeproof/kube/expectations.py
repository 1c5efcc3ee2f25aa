"""`eventually`, `always` and `never`, as a spec calls them."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeAlias, overload

from kubeproof import labels
from kubeproof.api import Object, describe, dig, labels_of, name_of, namespace_of
from kubeproof.api.client import Objects
from kubeproof.errors import BadInput
from kubeproof.expect.checks import Check, ObjectChecks, SelectionChecks
from kubeproof.expect.eventually import eventually
from kubeproof.expect.invariant import Invariant
from kubeproof.expect.subjects import Filter, Selection
from kubeproof.kube.context import SpecContext
from kubeproof.kube.objects import ObjectVerbs

Block: TypeAlias = AbstractContextManager[None]


class Expectations(ObjectVerbs):
    def __init__(self, context: SpecContext) -> None:
        super().__init__(context)
        self._unfinished: dict[object, str] = {}
        self._whole_spec = ExitStack()

    @overload
    def eventually(
        self, subject: Selection, *, timeout: float | str = ..., unless: Filter | None = ...
    ) -> SelectionChecks[Objects]: ...
    @overload
    def eventually(
        self, subject: Object, *, timeout: float | str = ..., unless: Filter | None = ...
    ) -> ObjectChecks[Object]: ...
    def eventually(
        self, subject: Selection | Object, *, timeout: float | str = "reaction", unless: Filter | None = None
    ) -> Any:
        """Wait for a state, and return it. Stops early if an object passes `unless` first.

        Every state counts from the spec's last write, or the last state of this kind that a check passed.
        """
        selection, finish = self._selection(subject), self._begin("eventually")
        is_one = not isinstance(subject, Selection)
        fixed = is_one and bool(dig(subject, "metadata", "uid"))

        def wait(check: Check) -> Any:
            __tracebackhide__ = True
            finish()
            found = eventually(self._history, selection, check, timeout=timeout, unless=unless, fixed=fixed)
            return next(iter(found), subject) if is_one else found

        return ObjectChecks(wait) if is_one else SelectionChecks(wait)

    @overload
    def always(self, subject: Selection, *, from_start: bool = ...) -> SelectionChecks[Block]: ...
    @overload
    def always(self, subject: Object, *, from_start: bool = ...) -> ObjectChecks[Block]: ...
    def always(self, subject: Selection | Object, *, from_start: bool = False) -> Any:
        """A `with` block in whose every state the check must hold; with `from_start`, in all earlier ones too."""
        return self._block(subject, True, from_start, self._begin("always"))

    @overload
    def never(self, subject: Selection, *, from_start: bool = ...) -> SelectionChecks[Block]: ...
    @overload
    def never(self, subject: Object, *, from_start: bool = ...) -> ObjectChecks[Block]: ...
    def never(self, subject: Selection | Object, *, from_start: bool = False) -> Any:
        """The opposite of `always`."""
        return self._block(subject, False, from_start, self._begin("never"))

    def throughout(self, block: Block) -> None:
        """Keep an `always` or `never` block open until the spec's body ends."""
        __tracebackhide__ = True
        self._whole_spec.enter_context(block)

    def quiet(self, seconds: float | str = "quiet") -> None:
        """Give the operator a stated time in which to break an open block. A witness, where there is one, is better."""
        __tracebackhide__ = True
        self._history.wait(lambda: False, self._history.timeouts.seconds(seconds))

    def _conclude(self) -> None:
        """Called by the plugin when the spec's body has passed."""
        __tracebackhide__ = True
        self._whole_spec.close()
        self._history.wait(lambda: True, 0)
        if self._unfinished:
            raise BadInput(
                f"{next(iter(self._unfinished.values()))} checked nothing: it needs a check such as .has(...), "
                "and `always`, `never` and `fault` need `with`"
            )

    def _begin(self, verb: str) -> Callable[[], None]:
        caller, key = sys._getframe(2), object()
        self._unfinished[key] = f"`{verb}` at {caller.f_code.co_filename}:{caller.f_lineno}"

        def finish() -> None:
            self._unfinished.pop(key, None)

        return finish

    def _block(self, subject: Selection | Object, expected: bool, from_start: bool, finish: Callable[[], None]) -> Any:
        selection = self._selection(subject)
        # One object's history starts when it was made, if the record goes back further.
        uid = None if isinstance(subject, Selection) else dig(subject, "metadata", "uid")
        stream = self._history.stream(selection.resource, selection.namespace)
        if from_start:
            self._history.see_own_writes(stream)
        from_creation = from_start and any(change.uid == uid for change in stream.changes)

        def block(check: Check) -> Block:
            return Invariant(
                self._history,
                selection,
                check,
                expected=expected,
                from_start=from_start,
                from_creation=from_creation,
                may_annotate=self._is_ours,
                on_enter=finish,
            )

        return SelectionChecks(block) if isinstance(subject, Selection) else ObjectChecks(block)

    def _selection(self, subject: Selection | Object) -> Selection:
        if isinstance(subject, Selection):
            return subject
        if not isinstance(subject, dict) or not dig(subject, "metadata", "name"):
            raise BadInput(f"expected an object or a selection from kube.select, not a {type(subject).__name__}")
        placed = self._placed(subject)
        name, uid = name_of(placed), placed["metadata"].get("uid")

        def is_it(obj: Object) -> bool:
            return name_of(obj) == name and uid in (None, obj["metadata"]["uid"])

        return Selection(self._client.resource(placed), namespace_of(placed), describe(placed), (is_it,))

    def _is_ours(self, obj: Object) -> bool:
        return namespace_of(obj) in self._context.namespaces or labels_of(obj).get(labels.SPEC) == self._context.token
