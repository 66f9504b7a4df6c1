"""Everyday requests, with no test and no PATH: is the first proposal right?"""

import shlex
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

from aider_peer import aider_command, serve
from harness import Row, arguments, checked_out, fix_command, git, run_all, succeeds, timed

HELPERS = """
import pathlib, re, sys
sys.path[:0] = ['src', '.']
def raised(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error
def mentions(text):
    pattern = re.escape(text) if text[0] in '.>' else '(?<![a-z_])' + re.escape(text)
    return any(re.search(pattern, file.read_text()) for file in pathlib.Path().rglob('*.py'))
"""


def load_tasks(kept_out: bool) -> dict[str, Row]:
    kinds = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    commits = kinds.pop("commits")
    return {
        f"{kind}-{number}": {**task, "commit": commits[task["project"]]}
        for kind, tasks in kinds.items()
        for number, task in enumerate(tasks, 1)
        if (number % 3 == 0) == kept_out
    }


def set_up(task: Row, folder: Path) -> None:
    if "setup" in task:
        path, *pairs = task["setup"]
        text = (folder / path).read_text()
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            assert old in text, old
            text = text.replace(old, new, 1)
        (folder / path).write_text(text)
        git(folder, "commit", "-am", "Work in progress")


def is_done(task: Row, folder: Path) -> bool:
    return succeeds(shlex.join([sys.executable, "-c", HELPERS + task["check"]]), folder, 20)


def main() -> None:
    parser = arguments(__doc__, budget=120)
    parser.add_argument("clones", type=Path, help="holds each project as OWNER/NAME")
    parser.add_argument("--kept-out", action="store_true", help="the third that is not for tuning")
    parser.add_argument("--aider", help="the path of aider, to run it instead")
    args = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(serve(args.model)) if args.aider else None

        def attempt(task: Row) -> Row:
            with checked_out(args.clones / task["project"], task["commit"]) as folder:
                set_up(task, folder)
                assert not is_done(task, folder), task["text"]
                text = task["text"]
                command = (
                    aider_command(args.aider, server, text) if server else fix_command(args, text)
                )
                return {**timed(command, folder), "passed": is_done(task, folder)}

        tasks = list(load_tasks(args.kept_out).items())[:: args.every]
        run_all(dict(tasks), attempt, args.out)


if __name__ == "__main__":
    main()
