"""`daft-agent serve lsp`: fixes as code actions and a command, and the guard as diagnostics."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs
from cattrs import BaseValidationError
from lsprotocol import types
from lsprotocol.converters import get_converter
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

import daft_agent
from daft_agent.adapters.editors.lsp_base import Server
from daft_agent.adapters.editors.lsp_text import Buffer
from daft_agent.adapters.editors.wire import take_wire
from daft_agent.adapters.editors.workshop import (
    Job,
    NoFixError,
    Workshop,
    as_file,
    as_text,
    verdict_on_tests,
)
from daft_agent.diff import File, compare
from daft_agent.errors import DaftError
from daft_agent.locate.clues import Focus
from daft_agent.proposal import Proposal
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import path_in

NAME, FIX = "daft-agent", "daft-agent.fix"
_PAUSE_SECONDS = 0.4
_TITLE_LENGTH = 60
_converter = get_converter()


@attrs.define
class _Request:
    text: str
    uri: str | None = None
    range: types.Range | None = None


class _Fixer:
    def __init__(self) -> None:
        self.server = server = Server(NAME, version(NAME))
        self._workshop = Workshop()
        self._checks: dict[str, asyncio.Task[None]] = {}
        kinds = types.CodeActionOptions([types.CodeActionKind.QuickFix])
        # pygls marks its handlers, which bound methods do not allow.
        server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)(lambda params: self.actions(params))
        for event in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_SAVE,
            types.TEXT_DOCUMENT_DID_CLOSE,
        ):
            server.feature(event)(lambda params: self.recheck(params.text_document.uri))
        server.command(FIX)(lambda params: self.fix(params))

    def actions(
        self, params: types.CodeActionParams
    ) -> list[types.CodeAction] | list[types.Command]:
        """Names what could be done, and does none of it."""
        uri, actions = params.text_document.uri, []
        for title, text, span, diagnostic in (
            self._offers(params) if uri.startswith("file:") else ()
        ):
            title = f"{NAME}: {title}"[:_TITLE_LENGTH].partition("\n")[0]
            argument = {"text": text, "uri": uri, "range": _converter.unstructure(span)}
            command = types.Command(title, FIX, arguments=[argument])
            fixes = [diagnostic] if diagnostic else None
            actions.append(
                types.CodeAction(title, types.CodeActionKind.QuickFix, fixes, command=command)
            )
        known = get_capability(
            self.server.client_capabilities, "text_document.code_action.code_action_literal_support"
        )
        return actions if known else [each.command for each in actions if each.command]

    def _offers(
        self, params: types.CodeActionParams
    ) -> Iterator[tuple[str, str, types.Range, types.Diagnostic | None]]:
        for each in params.context.diagnostics:
            message = each.message if isinstance(each.message, str) else each.message.value
            if each.source != NAME:
                yield f"fix {message}", f"Fix this error: {message}", each.range, each
        if buffer := self._buffer(params.text_document.uri):
            for todo, span in buffer.todos(params.range):
                yield f"do {todo}", f"Resolve the TODO: {todo}", span, None
        if params.range.start != params.range.end:
            yield "fix the selection", "Fix the bug in this code", params.range, None

    async def fix(self, params: types.ExecuteCommandParams) -> dict[str, object]:
        request = _read_request(params)
        target = _path_of(request.uri) if request.uri else None
        repo = self._repo_for(target)
        opened = self._opened_in(repo)
        unsaved = {path: as_file(repo, path, buffer.text) for path, (_, buffer) in opened.items()}
        job = Job(repo, request.text, unsaved=unsaved)
        if target:
            job = job._replace(paths=(path := path_in(repo.root, target),))
            if request.range and path in opened:
                job = job._replace(focus=Focus(path, opened[path][1].git_lines(request.range)))
        async with self.server.progress_of(NAME, params.work_done_token) as report:
            try:
                proposal = await self._workshop.propose(job, report)
            except NoFixError as error:
                self.server.say(str(error), types.MessageType.Warning)
                return {"patch": "", "tests_pass": None, "applied": False}
        applied = await self._apply(repo, proposal)
        return {"patch": str(proposal.patch), "tests_pass": proposal.tests_pass, "applied": applied}

    async def _apply(self, repo: Repo, proposal: Proposal) -> bool:
        opened, paths = self._opened_in(repo), proposal.patch.paths
        created = [
            self._creation(repo.root / path) for path in paths if path not in proposal.before
        ]
        changes = [self._change(repo, proposal, path, opened.get(path)) for path in paths]
        whole = types.WorkspaceEdit(document_changes=[*created, *changes])
        if not self._can("document_changes"):
            edits: dict[str, Any] = {each.text_document.uri: each.edits for each in changes}
            whole = types.WorkspaceEdit(changes=edits)
        edit = types.ApplyWorkspaceEditParams(whole, NAME)
        applied = bool((await self.server.workspace_apply_edit_async(edit)).applied)
        await asyncio.to_thread(daft_agent.record if applied else daft_agent.reject, repo, proposal)
        if applied:
            self.server.say(
                f"Changed {', '.join(proposal.patch.paths)}. {verdict_on_tests(proposal)}"
            )
        return applied

    def _can(self, feature: str) -> Any:
        return get_capability(
            self.server.client_capabilities, f"workspace.workspace_edit.{feature}"
        )

    def _creation(self, target: Path) -> types.CreateFile:
        kinds = self._can("document_changes") and self._can("resource_operations")
        if types.ResourceOperationKind.Create not in (kinds or ()):
            raise DaftError("this editor cannot create a file for us; use `daft-agent fix`")
        return types.CreateFile(target.as_uri())

    def _change(
        self, repo: Repo, proposal: Proposal, path: str, opened: tuple[str, Buffer] | None
    ) -> types.TextDocumentEdit:
        uri, buffer = opened or self._closed(repo, path, is_new=path not in proposal.before)
        # Not every editor checks the version that an edit carries.
        if buffer.text.removeprefix("\ufeff") != as_text(proposal.before.get(path, File(b""))):
            raise DaftError(f"{path} changed during the search; nothing was applied")
        document = types.OptionalVersionedTextDocumentIdentifier(uri, buffer.version)
        return types.TextDocumentEdit(document, buffer.edits(as_text(proposal.after[path])))

    def _closed(self, repo: Repo, path: str, is_new: bool) -> tuple[str, Buffer]:
        target = repo.root / path
        try:
            text = "" if is_new else target.read_bytes().decode("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise DaftError(f"open {path} and ask again: {error}") from error
        return target.as_uri(), Buffer(text, None, self.server.workspace.position_codec)

    def recheck(self, uri: str) -> None:
        if earlier := self._checks.pop(uri, None):
            earlier.cancel()
        if buffer := self._buffer(uri):
            self._checks[uri] = asyncio.create_task(self._check(uri, buffer))
        else:
            self.server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    async def _check(self, uri: str, buffer: Buffer) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        findings: list[types.Diagnostic] = []
        with suppress(DaftError, OSError):  # not in a repository, or not committed
            findings = await asyncio.to_thread(_guard_findings, _path_of(uri), buffer)
        published = types.PublishDiagnosticsParams(uri, findings, buffer.version)
        self.server.text_document_publish_diagnostics(published)

    def _buffer(self, uri: str) -> Buffer | None:
        workspace = self.server.workspace
        document = workspace.text_documents.get(unquote(uri))
        return document and Buffer(document.source, document.version, workspace.position_codec)

    def _repo_for(self, target: Path | None) -> Repo:
        workspace = self.server.workspace
        known = [*(each.uri for each in workspace.folders.values()), workspace.root_uri]
        root = next((_path_of(uri) for uri in known if uri), Path.cwd())
        return Repo.open(target.parent if target and not target.is_dir() else target or root)

    def _opened_in(self, repo: Repo) -> dict[str, tuple[str, Buffer]]:
        """The URI and buffer of each open file, by path."""
        opened = {}
        for document in self.server.workspace.text_documents.values():
            with suppress(DaftError):
                if buffer := self._buffer(document.uri):
                    opened[path_in(repo.root, _path_of(document.uri))] = document.uri, buffer
        return opened


def _read_request(params: types.ExecuteCommandParams) -> _Request:
    given: list[Any] = list(params.arguments or [])
    if given and all(isinstance(each, str) for each in given):  # Helix splits at spaces
        return _Request(" ".join(given))
    with suppress(BaseValidationError, TypeError):
        if len(given) == 1 and isinstance(given[0], dict) and isinstance(given[0].get("text"), str):
            return _converter.structure(given[0], _Request)
    raise JsonRpcInvalidParams(f"{FIX} takes a text, or an object with text, uri and range")


def _path_of(uri: str) -> Path:
    if not (uri.startswith("file:") and (path := to_fs_path(uri))):
        raise DaftError(f"{uri} is not a file")
    return Path(path).resolve()


def _guard_findings(target: Path, buffer: Buffer) -> list[types.Diagnostic]:
    """Damage since the last commit. Whether a hunk is on topic takes a message to judge."""
    repo = Repo.open(target.parent)
    path = path_in(repo.root, target)
    # As checked out, so that git's own conversion of line endings is no change. A file that the
    # commit lacks raises an error, and so has no findings.
    before = {path: File(repo.run("cat-file", "--filters", f"HEAD:{path}"))}
    after = {path: File(as_file(repo, path, buffer.text).data)}
    if as_text(before[path]).encode() not in before[path].data:
        return []  # not UTF-8, so the editor's text cannot be compared with it
    from daft_agent.guard.intent import Intent
    from daft_agent.guard.judge import Guard

    rejected = Guard.of(repo).judge(compare(before, after), Intent(""), before).rejected
    warning = types.DiagnosticSeverity.Warning
    return [
        types.Diagnostic(buffer.span_of(each.new_line - 1), each.reason, warning, source=NAME)
        for each in rejected
    ]


def serve() -> None:
    wire = take_wire()
    _Fixer().server.start_io(*wire)
