"""Go compiles only if a file imports exactly the packages that it uses."""

import re

from daft_agent.diff import File, to_text
from daft_agent.refactor.lines import edited, inserted

_PACKAGES = """bytes context encoding/json errors fmt io maps math os path/filepath reflect regexp
    slices sort strconv strings sync time unicode unicode/utf8"""


def with_go_imports(old: File | None, new: File) -> File:
    """Follows the standard packages that `new` has started or ceased to use."""
    for package in _PACKAGES.split():
        name = package.rpartition("/")[2]
        use = re.compile(rb"(?<![\w.])%s\.[A-Z]" % name.encode())
        is_used = bool(use.search(new.data))
        if old and is_used == bool(use.search(old.data)):
            continue
        line = re.compile(rf'\s*(?:import )?(?:"(?:\S+/)?{name}"|{name} "\S+")\s*')
        imports = [n for n, text in enumerate(new.lines) if line.fullmatch(text)]
        if is_used and not imports:
            new = _with_import(new, package)
        elif not is_used and imports:
            new = edited(new, {imports[0]: ()})
    return new


def package_clause(file: File) -> str:
    return "".join(re.findall(r"(?m)^package \w+", to_text(file.data))[:1])


def _with_import(file: File, package: str) -> File:
    for number, text in enumerate(file.lines):
        if text.startswith("import ("):
            rest = enumerate(file.lines[number + 1 :], number + 1)
            place = next(n for n, each in rest if not '"' < each.strip() < f'"{package}')
            return inserted(file, place, [f'\t"{package}"'])
    clause = next((n for n, text in enumerate(file.lines) if text.startswith("package ")), -1)
    return inserted(file, clause + 1, ["", f'import "{package}"'])
