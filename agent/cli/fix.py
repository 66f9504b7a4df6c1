"""`daft-agent fix`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from daft_agent.cli import review
from daft_agent.cli.arguments import add_json, add_model, add_no_sandbox, read_text, repository_path
from daft_agent.cli.output import counted, note, show_patch
from daft_agent.cli.progress import Progress
from daft_agent.config import Settings, load_settings, positive
from daft_agent.edits import accept, reject
from daft_agent.errors import UselessTestError
from daft_agent.pipeline import Repair, repair
from daft_agent.plugins import installed
from daft_agent.proposal import Proposal
from daft_agent.refactor.project import Project
from daft_agent.repo.git import Repo
from daft_agent.verify.example import find_example


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the issue or request; - reads standard input")
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", default=[], help="edit only these files and folders"
    )
    parser.add_argument(
        "--test",
        metavar="CMD",
        help="a failing shell command that a fix must pass; runs at the top of the repository",
    )
    parser.add_argument(
        "--run-example",
        action="store_true",
        help="use the doctest, snippet or traceback in the text as the test, unasked",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("-y", "--yes", action="store_true", help="apply the best proposal unasked")
    mode.add_argument("--dry-run", action="store_true", help="only print a patch for `git apply`")
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=positive,
        help=f"time to search (default {Settings.budget:.0f})",
    )
    add_model(parser)
    parser.add_argument("--lora", help="a LoRA's name or folder, or none; default: the active one")
    add_no_sandbox(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    repo = Repo.open()
    text = read_text(args.text)
    paths = tuple(repository_path(repo, path) for path in args.paths)
    given = {name: getattr(args, name) for name in ("model", "lora", "test", "budget")}
    flags = {name: value for name, value in given.items() if value is not None}
    flags |= {"test_may_pass": False} if args.test else {}
    settings, progress = replace(load_settings(repo), **flags), Progress()
    if (
        settings.keep_warm
        and (chosen := installed().split_model(settings.model))[0].name == "llama"
    ):
        settings = replace(settings, model=f"warm:{chosen[1] or ''}")
    consent = partial(review.agrees_to_no_sandbox, args.no_sandbox, progress.hide)
    opening = partial(repair, repo, text, paths, report=progress, may_run_unconfined=consent)
    example = None if settings.test else _agreed_example(repo, text, args)
    with ExitStack() as stack:
        with progress.shown():
            try:
                tested = replace(settings, test=example, test_may_pass=False)
                search = stack.enter_context(opening(tested if example else settings))
            except UselessTestError:
                if not example:
                    raise
                progress("The example does not show the fault here, so it is not used.")
                search = stack.enter_context(opening(settings))
        proposal, applied = _Session(repo, search, settings, progress, args).run()
    if args.json:
        result = {
            "patch": str(proposal.patch) if proposal else "",
            "tests_pass": proposal.tests_pass if proposal else (False if search.runner else None),
            "applied": applied,
            "lora": proposal.lora if proposal else None,
            "candidates_tested": search.tested,
        }
        print(json.dumps(result))
    return 0 if proposal and (applied or proposal.tests_pass is not False) else 1


def _agreed_example(repo: Repo, text: str, args: Namespace) -> str | None:
    """The command that runs the text's own example. Anyone may have written that code."""
    example = find_example(Project(repo, {}), text)
    if example is None or args.run_example:
        return example.command if example else None
    if args.yes or not review.has_terminal():
        note("The text holds an example. With --run-example, a fix has to pass it.")
        return None
    for line in example.shown.split("\n"):
        note(f"    {line}")
    is_agreed = review.choose("Run this from the text, as the test?", ("yes", "no")) == "yes"
    return example.command if is_agreed else None


@dataclass
class _Session:
    """review → apply → record."""

    repo: Repo
    search: Repair
    settings: Settings
    progress: Progress
    args: Namespace

    @property
    def asks(self) -> bool:
        return review.has_terminal() and not (self.args.yes or self.args.dry_run)

    def run(self) -> tuple[Proposal | None, bool]:
        """The proposal that was not turned down, if any, and whether it was applied."""
        self.progress.detail = self._tally
        proposal = self._next()
        while proposal:
            self._show(proposal)
            with self.search.budget.paused():
                choice = self._choice(proposal)
                if choice == "edit":
                    proposal = self._edited(proposal)
                    continue
            if choice is None:
                return proposal, False
            if choice == "accept":
                accept(self.repo, proposal)
                note("Applied. `daft-agent undo` takes it back.")
                return proposal, True
            reject(self.repo, proposal)
            proposal = self._next() if choice == "next" else None
        return None, False

    def _next(self) -> Proposal | None:
        with self.progress.shown():
            proposal = next(self.search.proposals, None)
        if proposal is None:
            spent = self.search.budget.spent
            note(f"No fix found in {spent:.0f} s{self._tally()}. The likeliest places:")
            for place in self.search.places[:3]:
                note(f"  {place.path}:{place.lines.start + 1} {place.name}")
        return proposal

    def _tally(self) -> str:
        return f", {counted(self.search.tested, 'candidate')} tested" if self.search.tested else ""

    def _show(self, proposal: Proposal) -> None:
        if self.asks and (self.args.json or not sys.stdout.isatty()):
            show_patch(proposal.patch, aside=True)
        elif not self.args.json:
            show_patch(proposal.patch)
        if proposal.tests_pass is None:
            note("Nothing was tested. Give --test to have proposals checked.")
        else:
            test = self.settings.test or "the example in the text"
            note(f"{'Passes' if proposal.tests_pass else 'FAILS'} these tests: {test}")

    def _choice(self, proposal: Proposal) -> str | None:
        if self.asks:
            return review.choose("Apply it?", ("accept", "reject", "edit", "next"))
        if proposal.tests_pass is False:
            note('Nothing was applied. If the tests are out of date, give --test "".')
            return None
        if not (self.args.yes or self.args.dry_run):
            note("Nothing was applied: there is no terminal to ask on. Give --yes to apply.")
        return "accept" if self.args.yes else None

    def _edited(self, proposal: Proposal) -> Proposal:
        edited = review.edit(self.repo, proposal)
        if not edited.patch:
            note("That leaves the files unchanged; back to the proposal.")
            return proposal
        if edited is proposal or self.search.runner is None:
            return edited
        return replace(edited, tests_pass=self.search.runner.passes(edited.after))
