"""A server with OpenAI's chat API: llama.cpp's, Ollama, vLLM, LM Studio.

http.client follows no redirect and uses no proxy, so code goes only where the user said.
"""

import json
import os
import select
import time
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from daft_agent.errors import CancelledError, DaftError
from daft_agent.runtime import Message

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_MAX_REPLY_TOKENS = 1600
_MAX_BYTES = 2**22


class OpenAIRuntime:
    def __init__(self, address: str) -> None:
        """`address` is the API's URL, and then `#MODEL` if the server has several."""
        try:
            self._url = url = urlsplit(address)
            is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise DaftError(
                "give the server as openai:URL, such as openai:http://localhost:8080/v1"
            )
        self._stop = Event()
        self._server = f"the server {url.netloc.rpartition('@')[2]}"
        self._model = url.fragment or self._only_model()
        self.name = f"openai:{self._model}"

    def _only_model(self) -> str:
        try:
            names = [
                str(each["id"]) for each in self._call("models", None, _CONNECT_SECONDS)["data"]
            ]
        except (KeyError, TypeError) as error:
            raise DaftError(
                f"{self._server} does not list its models; add #MODEL to the URL"
            ) from error
        if len(names) != 1:
            raise DaftError(
                f"add #MODEL to the URL; {self._server} has: {', '.join(names) or 'none'}"
            )
        return names[0]

    def chat(self, messages: Sequence[Message], temperature: float, seconds: float) -> str:
        request = {
            "model": self._model,
            "messages": [each._asdict() for each in messages],
            "temperature": temperature,
            "max_tokens": _MAX_REPLY_TOKENS,
        }
        if (answer := self._call("chat/completions", request, seconds)) is None:
            return ""
        try:
            choice = answer["choices"][0]
            is_whole = choice.get("finish_reason") != "length"
            return str(choice["message"]["content"] or "") if is_whole else ""
        except (LookupError, TypeError, AttributeError) as error:
            raise DaftError(f"{self._server} did not answer with a chat completion") from error

    def stop_on(self, stop: Event) -> None:
        self._stop = stop

    def close(self) -> None:
        """Each request has a connection of its own."""

    def _call(self, route: str, request: object, seconds: float) -> Any:
        """None if the time runs out."""
        url, key = self._url, os.environ.get("DAFT_AGENT_API_KEY", "").strip()
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )
        path = f"{url.path.rstrip('/') or '/v1'}/{route}"
        body, deadline = json.dumps(request) if request else None, time.monotonic() + seconds
        try:
            with closing(
                kind(url.hostname or "", url.port, timeout=_CONNECT_SECONDS)
            ) as connection:
                connection.request("POST" if body else "GET", path, body, headers)
                while not select.select([connection.sock], [], [], _POLL_SECONDS)[0]:
                    if self._stop.is_set():
                        raise CancelledError
                    if time.monotonic() > deadline:
                        return None
                connection.sock.settimeout(max(deadline - time.monotonic(), 1))
                response = connection.getresponse()
                data = response.read(_MAX_BYTES)
        except (OSError, HTTPException) as error:
            raise DaftError(f"no answer from {self._server}: {error}") from error
        if response.status != 200:
            cause = " ".join(data.decode(errors="replace").split())[:300]
            raise DaftError(f"{self._server} answers HTTP {response.status}: {cause}")
        try:
            return json.loads(data)
        except ValueError as error:
            raise DaftError(f"the answer of {self._server} is cut short, or is not JSON") from error
