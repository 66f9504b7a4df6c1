"""Put the git hooks in place, in front of those that are there, and take them out again."""

import os
import re
import shlex
import sys
from pathlib import Path

from daft_agent.atomic import replace_file
from daft_agent.errors import DaftError
from daft_agent.hooks import BLOCKED
from daft_agent.hookspecs import Health
from daft_agent.repo.git import Repo
from daft_agent.signals import uninterrupted

HOOKS = ("commit-msg", "post-commit", "pre-push")
# -P: the repository is the current folder, and must not supply modules.
_PYTHON = shlex.join([sys.executable, "-P"])
RUNNER = f"{_PYTHON} -m daft_agent.hooks"

_MARK = "# Written by `daft-agent hooks install`; `daft-agent hooks uninstall` removes it."
_SHELL = re.compile(rb"#! *(\S*/(?:env +)?(?:ba|da|z|k)?sh(?: +-[eux]+)?) *\n")
_READS_OWN_NAME = re.compile(rb'basename|\$\{0##|husky|/h"')
_SCRIPT = """#!/bin/sh
{mark}
earlier="$(dirname "$0")/{earlier}"
{read}
# pre-commit runs us as *.legacy; if it is also the earlier hook, it must not run twice.
case "$0" in *.legacy) grep -qs pre-commit.com "$earlier" && earlier= ;; esac
if [ -x "$earlier" ]; then
    {feed}{run_earlier} "$@" || exit
fi
{ours}"""
_GUARD = """{feed}{runner} {hook} "$@"
# Any other failure is our own, and does not block.
[ $? -ne {blocked} ]
"""
# No Python starts unless periodic training is on, and then nothing waits for it.
_QUEUE = """state="$(git rev-parse --git-common-dir)/daft-agent"
[ -d "$state" ] || mkdir -m 700 "$state"
commit=$(git rev-parse HEAD) && echo "$commit" >>"$state/commits"
if [ -e "$state/auto-train" ]; then
    nohup nice -n 19 {python} -m daft_agent train --if-due </dev/null >/dev/null 2>&1 &
fi
"""


def install(repo: Repo) -> list[Path]:
    folder = _folder(repo)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [_ours(folder, hook) or folder / hook for hook in HOOKS]
    displaced = [path for path in paths if os.path.lexists(path) and not _is_ours(path)]
    for path in displaced:
        earlier = _earlier(path)
        if os.path.lexists(earlier) and earlier.read_bytes() != path.read_bytes():
            raise DaftError(
                f"{path} and {earlier} are two hooks of yours; merge them into the first"
            )
    with uninterrupted():
        for path in paths:
            aside = path.with_suffix(".new")
            script = _script(path.stem, path if path in displaced else _earlier(path))
            replace_file(aside, os.fsencode(script))
            aside.chmod(0o755)
            if path in displaced:
                path.replace(_earlier(path))
            aside.replace(path)
    return paths


def uninstall(repo: Repo) -> list[Path]:
    paths = [path for hook in HOOKS if (path := _ours(_folder(repo), hook))]
    for path in paths:
        if os.path.lexists(_earlier(path)) and not _runs_us_as_legacy(path):
            _earlier(path).replace(path)
        else:
            _earlier(path).unlink(missing_ok=True)
            path.unlink()
    return paths


def check_hooks(repo: Repo | None) -> Health:
    advice = "daft-agent hooks install"
    if repo is None:
        return Health(False, f"in a repository, run: {advice}")
    paths = {hook: _ours(_folder(repo), hook) for hook in HOOKS}
    if missing := [hook for hook, path in paths.items() if not (path and os.access(path, os.X_OK))]:
        return Health(False, f"no {', '.join(missing)}; run: {advice}")
    if not all(path and os.fsencode(_PYTHON) in path.read_bytes() for path in paths.values()):
        return Health(False, f"they call another Python than this one; run: {advice}")
    return Health(True, ", ".join(HOOKS))


def _folder(repo: Repo) -> Path:
    folder = repo.root / repo.text("rev-parse", "--git-path", "hooks")
    if folder.exists() and not folder.is_dir():
        raise DaftError(f"core.hooksPath is {folder}, which switches git hooks off")
    return folder


def _earlier(path: Path) -> Path:
    return path.with_suffix(".before-daft-agent")


def _ours(folder: Path, hook: str) -> Path | None:
    return next(filter(_is_ours, (folder / hook, folder / f"{hook}.legacy")), None)


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARK.encode() in path.read_bytes()


def _runs_us_as_legacy(path: Path) -> bool:
    """Whether the earlier hook is an older copy of the pre-commit hook that now runs us."""
    return path.suffix == ".legacy" and b"pre-commit.com" in _earlier(path).read_bytes()


def _script(hook: str, earlier: Path) -> str:
    text = earlier.read_bytes() if earlier.is_file() else b""
    shell = _SHELL.match(text) if _READS_OWN_NAME.search(text) else None
    has_input = hook == "pre-push"
    feed = '{ [ -z "$refs" ] || printf \'%s\\n\' "$refs"; } | ' if has_input else ""
    ours = _QUEUE if hook == "post-commit" else _GUARD
    return _SCRIPT.format(
        mark=_MARK,
        earlier=_earlier(Path(hook)),
        read="refs=$(cat)" if has_input else "",
        feed=feed,
        # husky and its like look at $0 to learn which hook they are, so they are given ours.
        run_earlier=f'{os.fsdecode(shell[1])} -c "$(cat "$earlier")" "$0"'
        if shell
        else '"$earlier"',
        ours=ours.format(feed=feed, runner=RUNNER, python=_PYTHON, hook=hook, blocked=BLOCKED),
    )
