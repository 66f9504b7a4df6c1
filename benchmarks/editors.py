"""Time the servers as editors meet them, over real pipes, and a commit with an unused plug-in."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import psutil

PROGRAM = str(Path(sys.executable).with_name("daft-agent"))
EXAMPLE = Path(__file__).parent.parent / "examples" / "invoice"
REQUEST = "Payment plans charge the customer too much"
UNUSED_PLUGIN = """
from daft_agent.plugins import Command, hookimpl
@hookimpl
def daft_agent_commands():
    return [Command("greet", "say hello", "greet")]
"""
Json = dict[str, Any]


class Client:
    def __init__(self, protocol: str, folder: Path, model: str) -> None:
        self.protocol, self.folder, self.ids = protocol, folder, count(1)
        self.process = subprocess.Popen(
            [PROGRAM, "serve", protocol, "--model", model],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        client = {"name": "benchmark", "version": "1"}
        version = {"lsp": None, "acp": 1, "mcp": "2025-11-25"}[protocol]
        self.ask("initialize", protocolVersion=version, capabilities={}, clientInfo=client)

    def send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message})
        text = (
            f"Content-Length: {len(body)}\r\n\r\n{body}" if self.protocol == "lsp" else f"{body}\n"
        )
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def start(self, method: str, **params: Any) -> int:
        self.send(id=(request := next(self.ids)), method=method, params=params)
        return request

    def wait(self, request: int) -> Json:
        """Declines every edit, so that each request meets the same files."""
        while True:
            line = self.process.stdout.readline()
            if self.protocol == "lsp":
                while self.process.stdout.readline().strip():
                    pass
                line = self.process.stdout.read(int(line.split()[1]))
            message = json.loads(line)
            if "method" in message and "id" in message:
                outcome = {"outcome": "selected", "optionId": "reject"}
                self.send(id=message["id"], result={"applied": False, "outcome": outcome})
            elif message.get("id") == request:
                return message

    def ask(self, method: str, **params: Any) -> Json:
        return self.wait(self.start(method, **params))["result"]

    def start_fix(self, text: str) -> tuple[int, Json]:
        """The request's id, and the message that cancels it."""
        if self.protocol == "lsp":
            request = self.start(
                "workspace/executeCommand", command="daft-agent.fix", arguments=[text]
            )
            return request, {"method": "$/cancelRequest", "params": {"id": request}}
        if self.protocol == "mcp":
            request = self.start("tools/call", name="propose", arguments={"text": text})
            return request, {"method": "notifications/cancelled", "params": {"requestId": request}}
        session = self.ask("session/new", cwd=str(self.folder), mcpServers=[])["sessionId"]
        request = self.start(
            "session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}]
        )
        return request, {"method": "session/cancel", "params": {"sessionId": session}}

    def fix(self, text: str = REQUEST) -> None:
        assert "result" in self.wait(self.start_fix(text)[0])

    def cancel_seconds(self) -> float:
        """Until the server has stopped computing, and not only answered."""
        _, cancel = self.start_fix("Rounding is wrong in the money helpers")
        time.sleep(1.5)
        server, started = psutil.Process(self.process.pid), time.monotonic()
        self.send(**cancel)
        while server.cpu_percent(0.05) > 30:
            pass
        return round(time.monotonic() - started, 2)

    def close(self) -> None:
        self.process.stdin.close()
        self.process.wait(10)


def seconds(work: Callable[[], object], times: int = 1) -> float:
    def once() -> float:
        started = time.monotonic()
        work()
        return time.monotonic() - started

    return round(statistics.median(once() for _ in range(times)), 4)


def time_server(protocol: str, folder: Path, model: str) -> Json:
    clients: list[Client] = []
    result = {"initialize": seconds(lambda: clients.append(Client(protocol, folder, model)), 5)}
    client = clients[-1]
    if protocol == "lsp":
        uri, text = (folder / "big.py").as_uri(), "x = 1  # TODO: more\n" * 20_000
        document = {"uri": uri, "languageId": "python", "version": 1, "text": text}
        client.send(method="textDocument/didOpen", params={"textDocument": document})
        span = {"start": {"line": 9, "character": 0}, "end": {"line": 12, "character": 0}}
        asked = {"textDocument": {"uri": uri}, "range": span, "context": {"diagnostics": []}}
        result["code_actions"] = seconds(lambda: client.ask("textDocument/codeAction", **asked), 21)
    result |= {"first_fix": seconds(client.fix), "cancel": client.cancel_seconds()}
    for each in clients:
        each.close()
    return result


def memory_mib(folder: Path, model: str, requests: int) -> list[int]:
    """After every tenth of the requests, each of which is a whole fix."""
    client, sizes = Client("lsp", folder, model), []
    for number in range(1, requests + 1):
        (folder / "limits.py").write_text(f"LIMIT = {number}\n")
        client.wait(client.start_fix("Double LIMIT in limits.py")[0])
        if number % max(requests // 10, 1) == 0:
            sizes.append(psutil.Process(client.process.pid).memory_info().rss >> 20)
    client.close()
    return sizes


def commit_seconds(folder: Path) -> Json:
    """Each case in a repository of its own, taken in turns so that noise falls on all alike."""
    site = folder.parent / "site"
    (site / "unused-1.dist-info").mkdir(parents=True)
    (site / "unused.py").write_text(UNUSED_PLUGIN)
    (site / "unused-1.dist-info/METADATA").write_text("Name: unused\nVersion: 1\n")
    (site / "unused-1.dist-info/entry_points.txt").write_text("[daft_agent]\nunused = unused\n")
    cases = {
        "no_hooks": {},
        "post_commit_only": {},
        "hooks": {},
        "hooks_and_plugin": {"PYTHONPATH": str(site)},
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for name in cases:
        shutil.copytree(folder, folder.with_name(name))
        if name != "no_hooks":
            subprocess.run(
                [PROGRAM, "hooks", "install"], cwd=folder.with_name(name), capture_output=True
            )
    (folder.with_name("post_commit_only") / ".git/hooks/commit-msg").unlink()
    for number in range(31):
        for name, environment in cases.items():
            copy = folder.with_name(name)
            (copy / "invoice/__init__.py").write_text(f"LIMIT = {number}\n")
            commit = partial(git, copy, "commit", "-am", "Raise LIMIT", **environment)
            times[name].append(seconds(commit))
    return {name: statistics.median(each) for name, each in times.items()}


def git(folder: Path, *args: str, **environment: str) -> None:
    command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", *args]
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--memory-model", default="smollm2-135m")
    parser.add_argument("--requests", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(EXAMPLE, Path(name, "invoice"))
        for step in (["init"], ["add", "."], ["commit", "-m", "Add the example"]):
            git(folder, *step)
        print("commit", commit_seconds(folder), flush=True)
        command = [PROGRAM, "fix", REQUEST, "--dry-run", "--model", args.model]
        print(
            "command line",
            seconds(lambda: subprocess.run(command, cwd=folder, capture_output=True)),
        )
        for protocol in ("lsp", "acp", "mcp"):
            print(protocol, time_server(protocol, folder, args.model), flush=True)
        print("memory", memory_mib(folder, args.memory_model, args.requests))


if __name__ == "__main__":
    main()
