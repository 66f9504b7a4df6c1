"""What pygls leaves to us: answering malformed requests, cancelling commands, and progress."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from lsprotocol import types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcParseError,
)
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.language_server import lsp_method

from daft_agent.errors import DaftError
from daft_agent.runtime import Report


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "method" in data and "id" in data:
                self.refuse(data["id"], JsonRpcInvalidParams(f"malformed {data['method']!r}"))
            raise error

    def handle_message(self, message: Any) -> None:
        if not hasattr(message, "jsonrpc"):
            self.refuse(
                message.get("id") if isinstance(message, dict) else None, JsonRpcInvalidRequest()
            )
        else:
            super().handle_message(message)

    def refuse(self, request: object, error: JsonRpcException) -> None:
        fault = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": "2.0", "id": request, "error": fault})

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        """pygls runs a command in a task of its own, which `$/cancelRequest` does not reach."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"there is no command {params.command!r}")
        try:
            return await self.fm.commands[params.command](params)
        except DaftError as error:
            raise JsonRpcException(
                f"daft-agent: {error}", types.LSPErrorCodes.RequestFailed.value
            ) from None


class Server(LanguageServer):
    protocol: _Protocol

    def __init__(self, name: str, version: str) -> None:
        # Whole texts: pygls would count form feeds as line ends while it applied a partial change.
        whole = types.TextDocumentSyncKind.Full
        super().__init__(name, version, text_document_sync_kind=whole, protocol_cls=_Protocol)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
            self.protocol.refuse(None, JsonRpcParseError())

    def say(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"daft-agent: {text}"))

    @asynccontextmanager
    async def progress_of(self, title: str, token: int | str | None) -> AsyncIterator[Report]:
        """Shows the current task's progress. The editor's cancel button cancels that task."""
        window, progress = self.client_capabilities.window, self.work_done_progress
        if token is None and window and window.work_done_progress:
            await progress.create_async(token := str(uuid.uuid4()))
        if token is None:
            yield lambda _: None
            return
        task = asyncio.current_task()
        progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
        progress.tokens[token].add_done_callback(lambda _: task and task.cancel())
        try:
            yield lambda text: progress.report(token, types.WorkDoneProgressReport(message=text))
        finally:
            del progress.tokens[token]
            progress.end(token, types.WorkDoneProgressEnd())
