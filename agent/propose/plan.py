"""Choose how to answer a request, and carry an edit through to the other code that it affects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Protocol

from daft_agent.diff import File, Files
from daft_agent.errors import DaftError, DeclinedError, blamed_on
from daft_agent.guard.intent import Intent
from daft_agent.locate.clues import Clues
from daft_agent.locate.places import NEAR, Place, split_file
from daft_agent.plugins import is_ours
from daft_agent.proposal import Proposal
from daft_agent.propose.additions import Additions, Ending
from daft_agent.propose.new_file import NewFile, new_path
from daft_agent.refactor.calls import BrokenCall, broken_calls
from daft_agent.refactor.defaults import without_mutable_defaults
from daft_agent.refactor.imports import Imports, with_import
from daft_agent.refactor.parameters import literal_as_parameter
from daft_agent.refactor.project import Project
from daft_agent.refactor.rename import rename
from daft_agent.refactor.request import Request
from daft_agent.refactor.values import (
    Constant,
    change_value,
    new_constant,
    spot_of,
    with_constant,
)
from daft_agent.runtime import AnyRuntime, Report

_PLACES_SEARCHED = 12
_MAX_CALLS = 12
_TRIES = 6
"""Candidates for each edit that follows from the first."""

Screen = Callable[[Iterable[Proposal]], Iterator[Proposal]]


class Model(Protocol):
    """A local search, or a server."""

    @property
    def runtime(self) -> AnyRuntime: ...

    def write(self, prompt: str, start: str, ending: Ending, is_code: bool, /) -> Iterator[str]:
        """Whole replies that begin with `start`, likeliest first."""

    def proposals(self, places: list[Place], clues: Clues, imports: Imports) -> Iterator[Proposal]:
        """Edits of the places, likeliest first, until the budget is spent."""


@dataclass(frozen=True)
class Plan:
    project: Project
    clues: Clues
    open_model: Callable[[], Model]
    """Not called while code can answer alone."""
    screen: Screen
    """The guard. Every proposal passes through it, and again after it has grown."""
    report: Report

    def proposals(self, places: list[Place]) -> Iterator[Proposal]:
        try:
            yield from self._proposals(places)
        except DeclinedError as error:
            self.report(str(error))

    def _proposals(self, places: list[Place]) -> Iterator[Proposal]:
        project, request = self.project, self._request
        if renamed := rename(project, request, places):
            return self.screen([self._proposal(renamed)])
        if path := new_path(project, request):
            added = NewFile(project, request, self._imports, self._write).edits(path, places)
        elif (
            found := Additions(project, request, self._imports, self._write).edits(places)
        ) is not None:
            added = filter(None, (self._with_user(each, places) for each in found))
        elif wishes := self._wishes(places):
            return self._all_of(wishes, places)
        else:
            return self._changes(places) if places else iter(())
        return self.screen(self._proposal(each, self.open_model().runtime.name) for each in added)

    def _changes(self, places: list[Place]) -> Iterator[Proposal]:
        """Edits of the code that is there."""
        request = self._request
        constant = new_constant(self.project, request, places[0])
        if constant:
            places = sorted(
                places[:_PLACES_SEARCHED], key=lambda each: not self._is_asked_for(each)
            )
        imports = replace(self._imports, promised=(constant.name,) if constant else ())
        exact = map(self._proposal, self._exact(places, constant))
        places = places[:_PLACES_SEARCHED]
        for seed in self.screen(chain(exact, self._search(places, self.clues, imports))):
            after: Files | None = self._with_constant(seed.after, constant)
            after = after and self._with_callers(after)
            if after == seed.after:
                yield seed
            elif after:
                whole = self._proposal(after, seed.model)
                yield from self.screen([replace(whole, score=seed.score, lora=seed.lora)])

    def _search(self, places: list[Place], clues: Clues, imports: Imports) -> Iterator[Proposal]:
        with self._using_model() as model:
            yield from model.proposals(places, clues, imports)

    def _write(self, prompt: str, start: str, ending: Ending, is_code: bool) -> Iterator[str]:
        with self._using_model() as model:
            self.report("Writing the new code")
            yield from model.write(prompt, start, ending, is_code)

    @contextmanager
    def _using_model(self) -> Iterator[Model]:
        """A failure with a plug-in's runtime names that runtime."""
        model = self.open_model()
        own_faults = (Exception,) if is_ours(type(model.runtime).__module__) else (DaftError,)
        with blamed_on(f"the runtime {model.runtime.name}", apart_from=own_faults):
            yield model

    @cached_property
    def _request(self) -> Request:
        return Request(self.clues.request)

    @cached_property
    def _imports(self) -> Imports:
        return Imports(self.project, self.clues.names)

    def _is_asked_for(self, place: Place) -> bool:
        return any(
            self._request.says(rf"\b{name}\b")
            for name in (place.name, place.owner)
            if name.isidentifier()
        )

    def _exact(self, places: list[Place], constant: Constant | None) -> Iterator[Files]:
        request = self._request
        near = [place for place in places if place.score > places[0].score - NEAR]
        if constant:
            if spot := next(filter(None, (spot_of(request, place) for place in near[:3])), None):
                yield {spot.place.path: spot.replaced(constant.name)}
        elif request.parameter:
            if file := literal_as_parameter(request, places[0]):
                yield {places[0].path: file}
        else:
            named = places[:1] * self._is_asked_for(places[0])
            yield from filter(None, [change_value(request, named) or change_value(request, places)])
        if request.is_about_sharing or self.clues.failure:
            fixed = ((place, without_mutable_defaults(place)) for place in near)
            yield from ({place.path: file} for place, file in fixed if file)

    def _proposal(self, after: Files, model: str = "") -> Proposal:
        if outside := [path for path in after if not self.clues.allows(path)]:
            raise DeclinedError(
                f"The edit would also change {outside[0]}, which is not among the paths."
            )
        before = self.project.read(after)
        return Proposal(self.clues.instruction, before, after, model=model, is_whole=True)

    def _with_constant(self, after: Files, constant: Constant | None) -> Files:
        if constant is None:
            return after
        path = next(iter(after))
        home, files = constant.home or path, dict(after)
        if home != path:
            statement = self._imports.from_file(path, home, constant.name)
            files[path] = with_import(path, files[path], statement)
        return files | {home: with_constant(constant, home, self._current(home, files))}

    def _with_user(self, after: Files, places: list[Place]) -> Files | None:
        """With a call of the new function, in the function or class that the request names."""
        wanted, user = self._request.definition, self._request.user
        named = [each for each in places if each.symbol and user in (each.name, each.owner)]
        users = [*filter(None, (self._as_edited(each, after) for each in named))]
        if not (wanted and users):
            return after
        imports = Imports(self._after(after), [wanted.name])
        path, name = users[0].path, wanted.name.encode()
        users = [each for each in users if each.path == path]
        edits = self._follow_ups(users, f"Call {wanted.name} in {user}.", imports)
        uses = users[0].file.data.count(name)
        calling = (each for each in islice(edits, _TRIES) if each[path].data.count(name) > uses)
        return next(({**after, **each} for each in calling), None)

    def _wishes(self, places: list[Place]) -> dict[str, str]:
        """A small model muddles a request for several functions, so it gets one at a time."""
        if self.clues.failure or Intent(self.clues.instruction).fault:
            return {}
        return self._request.for_each([each.name for each in places if each.symbol])

    def _all_of(self, wishes: dict[str, str], places: list[Place]) -> Iterator[Proposal]:
        after: Files = {}
        part = Proposal("", {}, {})
        for name, text in wishes.items():
            place = self._as_edited(next(each for each in places if each.name == name), after)
            project = self._after(after)
            clues = replace(self.clues, instruction=text, unsaved=project.unsaved)
            plan = replace(self, project=project, clues=clues)
            if not (found := place and next(plan._changes([place]), None)):
                return
            after, part = {**after, **found.after}, found
        yield from self.screen([replace(self._proposal(after, part.model), lora=part.lora)])

    def _after(self, after: Files) -> Project:
        return Project(self.project.repo, {**self.project.unsaved, **after})

    def _as_edited(self, place: Place, after: Files) -> Place | None:
        """The place in the edited file. None if the edit has changed it."""
        found = split_file(place.path, self._current(place.path, after))
        return next((each for each in found if each.text == place.text), None)

    def _with_callers(self, after: Files) -> Files | None:
        before = self.project.read(after)
        broken = broken_calls(self.project, before, after)
        if broken and self.clues.failure and not self._request.parameter:
            return None  # a search for a bug meets many such edits, and none is worth the time
        if len(broken) > _MAX_CALLS:
            self.report(f"A candidate would break {len(broken)} calls, so it is dropped.")
            return None
        while broken:
            call = broken[0]
            for edit in islice(self._mended(call), _TRIES):
                left = broken_calls(self.project, before, {**after, **edit})
                if len(left) < len(broken) and call.only_arguments_differ(edit[call.path]):
                    after, broken = {**after, **edit}, left
                    break
            else:
                return None
        return after

    def _mended(self, call: BrokenCall) -> Iterator[Files]:
        """With the value that the request gives, a variable of that name, or the model's guess."""
        if name := self._request.parameter:
            given = self._request.passed_value or name
            for value in (given, given.replace('"', "'"), name):  # the call may be in an f-string
                if file := call.with_argument(name, value):
                    yield {call.path: file}
        text = f"Update this call, to match {call.signature}."
        yield from self._follow_ups([Place(call.path, call.file, call.lines)], text, self._imports)

    def _follow_ups(self, places: list[Place], text: str, imports: Imports) -> Iterator[Files]:
        found = self._search(places, Clues(text, context=self.clues.title), imports)
        return (each.after for each in self.screen(found))

    def _current(self, path: str, after: Files) -> File:
        return after.get(path) or self.project.read([path])[path]
