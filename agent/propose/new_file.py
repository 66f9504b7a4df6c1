"""Have the model write a file that does not exist yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from daft_agent.diff import File, Files, to_bytes
from daft_agent.errors import DeclinedError
from daft_agent.locate.places import Place
from daft_agent.paths import is_inside, is_prose, is_settings, is_test, suffix
from daft_agent.propose.additions import FENCE, Write
from daft_agent.refactor.go_imports import package_clause
from daft_agent.refactor.imports import Imports, without_unused_imports
from daft_agent.refactor.lines import indented_like
from daft_agent.refactor.project import Project
from daft_agent.refactor.request import Request
from daft_agent.syntax import language, parses
from daft_agent.words import identifiers, names_path

_OTHER_SUFFIXES = {"sh", "html", "css", "sql", "rb", "php", "kt", "swift", "cs", "lua"}


@dataclass(frozen=True)
class NewFile:
    project: Project
    request: Request
    imports: Imports
    write: Write

    def edits(self, path: str, places: list[Place]) -> Iterator[Files]:
        prompt = f"{self.request.text}\nWrite only the file, with no examples."
        sibling = self._sibling(path)
        start = f"{FENCE}{language(path) or suffix(path)}\n"
        if language(path) == "python":
            start += self._python_start(path, places)
        elif clause := language(path) == "go" and package_clause(sibling):
            start += f"{clause}\n\n"
        ending = _fenced if self.request.says(r"\bmain\b|script|program") else _before_driver
        for text in self.write(prompt, start, ending, bool(language(path))):
            text = "\n".join(indented_like(sibling, text.split("\n")))
            file = File(to_bytes(text + "\n"))
            if text and parses(path, file.data) and (whole := self.imports.added(path, None, file)):
                yield {path: without_unused_imports(path, whole)}

    def _sibling(self, path: str) -> File:
        """A file of the same kind in that folder, to take the style from."""
        beside = (
            each for each in self.project.paths if PurePath(each).parent == PurePath(path).parent
        )
        alike = sorted(
            each for each in beside if suffix(each) == suffix(path) and not is_test(each)
        )
        return next(iter(self.project.read(alike[:1]).values()), File(b""))

    def _python_start(self, path: str, places: list[Place]) -> str:
        """Imports of the functions that the request names, and the header that it spells."""
        first = re.search(r"(\w+)\(([\w, =.]*)\)", self.request.text)
        spoken = set(identifiers(self.request.text)) - {first and first[1]}
        known = sorted({each.name for each in places[:3] if not each.owner} & spoken)
        statements = filter(None, (self.imports.statement(path, name) for name in known))
        start = "".join(f"{each}\n" for each in statements)
        if first and not self.request.says(r"class|method|\btest|script|call"):
            return start + "\n\n" * bool(start) + f"def {first[0]}:"
        return start


def new_path(project: Project, request: Request) -> str | None:
    """The file that the request asks to create, in the folder that it must mean."""
    for given in request.new_paths:
        is_file = (
            language(given)
            or is_prose(given)
            or is_settings(given)
            or suffix(given) in _OTHER_SUFFIXES
        )
        if not is_file or any(names_path(given, path) for path in project.paths):
            continue
        if not is_inside(given):
            raise DeclinedError(f"{given} is not a path in the work tree.")
        folder = str(PurePath(given).parent)
        folders = {str(PurePath(path).parent) for path in project.paths}
        homes = sorted((each for each in folders if f"/{each}".endswith(f"/{folder}")), key=len)
        path = str(PurePath(homes[0] if homes else folder, PurePath(given).name))
        # An ignored file is not listed, and must not be written over.
        if project.read([path]):
            raise DeclinedError(f"{path} exists already.")
        return path
    return None


def _fenced(text: str) -> str | None:
    code, fence, _ = text.partition("\n")[2].partition(f"\n{FENCE}")
    return code.strip("\n") if fence else None


def _before_driver(text: str) -> str | None:
    """A model likes to end a file with a demonstration."""
    return _fenced(
        re.sub(r"\n(?:func main\(|if __name__|print\(|console\.log\()", f"\n{FENCE}", text)
    )
