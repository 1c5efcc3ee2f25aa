"""`eventually`, `always`, `never` and `refused`, as a spec calls them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias, overload

from kubeproof.api import ApiError, Object, describe, dig, name_of, namespace_of
from kubeproof.api.client import Objects
from kubeproof.api.schemas import Schema
from kubeproof.errors import BadInput
from kubeproof.expect.checks import Check, ObjectChecks, SelectionChecks
from kubeproof.expect.eventually import Wait
from kubeproof.expect.failure import ExpectationFailed
from kubeproof.expect.invariant import Invariant
from kubeproof.expect.matching import Match
from kubeproof.expect.subjects import Filter, Selection, refuse_malformed_filter
from kubeproof.kube.context import SpecContext
from kubeproof.kube.objects import ObjectVerbs

__tracebackhide__ = True  # A failure shows the spec's line.

Block: TypeAlias = AbstractContextManager[None]


class Expectations(ObjectVerbs):
    def __init__(self, context: SpecContext) -> None:
        super().__init__(context)
        self._unfinished: dict[object, str] = {}
        self._whole_spec = ExitStack()
        self._open_blocks: list[Invariant] = []
        self._has_passed = False
        context.exits.callback(self._conclude_again)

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

        Every state counts from the spec's last write, or the last state of this kind that a check passed. What was
        already so before that write counts only if it still is.
        """
        selection, finish = self._selection(subject), self._begin("eventually")
        is_one = not isinstance(subject, Selection)
        fixed = is_one and bool(dig(subject, "metadata", "uid"))

        def wait(check: Check) -> Any:
            finish()
            self._note_wanted(selection, check.wanted)
            if unless is not None:
                refuse_malformed_filter(unless)
            self._refuse_unmatchable(selection, *selection.filters, check.where, unless)
            found = Wait(self._history, selection, check, unless, fixed).first_state(timeout)
            return next(iter(found), subject) if is_one else found

        return (ObjectChecks if is_one else SelectionChecks)(wait, finish)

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

    def throughout(self, block: AbstractContextManager[object]) -> None:
        """Keep an `always` or `never` block open until the spec's body ends."""
        self._whole_spec.enter_context(block)

    def quiet(self, seconds: float | str = "quiet") -> None:
        """Give the operator a stated time in which to break an open block. A witness, where there is one, is better."""
        self._history.wait(lambda: False, self._history.timeouts.seconds(seconds))

    def _conclude(self, *, ends: bool = True) -> None:
        """Called by the plugin when the spec's body has passed. A module's `kube` ends only with its last spec."""
        if ends:
            self._whole_spec.close()
        for block in [*self._open_blocks]:
            block.verify()
        self._history.wait(lambda: True, 0)
        if self._history.deferred:
            raise self._history.deferred.pop(0)
        if unfinished := [*self._unfinished.values()]:
            self._unfinished.clear()
            raise BadInput(
                f"{unfinished[0]} checked nothing: it needs a check such as .has(...), "
                "and `always`, `never`, `fault` and `withhold` need `with`"
            )
        self._has_passed = True

    def _conclude_again(self) -> None:
        """For what fixtures have begun in their teardown, or have left open."""
        # A failure has cleared the guards, and is not to be reported twice.
        is_pending = self._unfinished or self._open_blocks or self._history.deferred
        if self._has_passed and self._history.guards and is_pending:
            self._conclude()

    def _begin(self, verb: str) -> Callable[[], object]:
        """The spec fails at its end unless the function that this returns has been called."""
        caller, key = sys._getframe(2), object()
        self._unfinished[key] = f"`{verb}` at {caller.f_code.co_filename}:{caller.f_lineno}"
        return partial(self._unfinished.pop, key, None)

    def _block(self, subject: Selection | Object, holds: bool, from_start: bool, finish: Callable[[], object]) -> Any:
        selection = self._selection(subject)
        uid = None if isinstance(subject, Selection) else dig(subject, "metadata", "uid")
        self._history.stream(selection.resource, selection.namespace)

        def block(check: Check) -> Block:
            self._note_wanted(selection, check.wanted)
            self._refuse_unmatchable(selection, *selection.filters, check.where, None if holds else check.wanted)
            return Invariant(self._history, selection, check, holds, from_start, uid, self._open_blocks, finish)

        return (SelectionChecks if isinstance(subject, Selection) else ObjectChecks)(block, finish)

    def _selection(self, subject: Selection | Object) -> Selection:
        if isinstance(subject, Selection):
            return subject
        if not isinstance(subject, dict) or not dig(subject, "metadata", "name"):
            raise BadInput(f"expected an object or a selection from kube.select, not a {type(subject).__name__}")
        placed = self._placed(subject)
        name, uid, resource = name_of(placed), placed["metadata"].get("uid"), self._client.resource(placed)

        def is_it(obj: Object) -> Match:
            return Match.of(name_of(obj) == name and uid in (None, obj["metadata"]["uid"]))

        schema = Schema(self._client, resource)
        return Selection(resource, namespace_of(placed), describe(placed), scope=(is_it,), schema=schema)


@contextmanager
def refused(naming: str) -> Iterator[None]:
    """The write in the block is refused, with a message that holds `naming` in any letter case.

    The status code is no guide: some operators deny with 500, which is also the code of a webhook that is down.
    """
    headline = f"Expected the write to be refused, with a message that names {naming}:"
    try:
        yield
    except ApiError as error:
        if "failed calling webhook" in error.message or naming.lower() not in error.message.lower():
            raise ExpectationFailed(headline, [error.message], "It was refused for another reason.") from None
    else:
        raise ExpectationFailed(headline, [], "It was accepted.")
