"""The files of a repository as a repair sees them: unsaved buffers stand in for saved files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from daft_agent.diff import SYMLINK, File, Files, to_bytes
from daft_agent.paths import is_generated
from daft_agent.repo.git import Repo
from daft_agent.repo.worktree import list_files, read_files


@dataclass
class Project:
    repo: Repo
    unsaved: Files
    _holders: dict[str, dict[str, File]] = field(default_factory=dict)

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset([*list_files(self.repo), *self.unsaved])

    def read(self, paths: Iterable[str]) -> dict[str, File]:
        paths = list(paths)
        files = {**read_files(self.repo.root, paths), **self.unsaved}
        return {path: files[path] for path in paths if path in files}

    def holding(self, word: str) -> dict[str, File]:
        """The text files that spell the identifier."""
        if word not in self._holders:
            search = ("grep", "-lzwFI", "--untracked", "--no-color", "--no-recurse-submodules")
            listed = self.repo.text(*search, "-e", word, ok=(0, 1)).split("\0")[:-1]
            pattern = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(to_bytes(word)))
            self._holders[word] = {
                path: file
                for path, file in self.read(sorted({*listed, *self.unsaved})).items()
                if file.mode != SYMLINK and not is_generated(path) and pattern.search(file.data)
            }
        return self._holders[word]

    @cached_property
    def modules(self) -> frozenset[str]:
        """The name of every folder and file, as an import would spell it."""
        return frozenset(part.partition(".")[0] for path in self.paths for part in path.split("/"))
