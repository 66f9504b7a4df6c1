from pathlib import Path

import pytest

from daft_agent.locate.clues import Clues
from daft_agent.locate.finder import find_places

FILES = {
    "shop/cart.py": "LIMIT = 3\n\n\nclass Cart:\n    def add_item(self, item):\n"
    "        return tax(item)\n\n    def clear(self):\n        pass\n",
    "shop/tax.py": "def tax(item):\n    return item\n\n\ndef parcel_cost(weight):\n"
    "    '''Postage for shipping.'''\n    return weight\n",
    "web/menu.ts": "export const openMenu = (id: string) => {\n  return id;\n};\n",
    "cmd/main.go": "package main\n\nfunc (s *Server) Listen() error {\n\treturn nil\n}\n",
    "tests/test_cart.py": "def test_add_item():\n    add_item(); add_item()\n",
    "logo.png": b"\0add_item",
}


@pytest.mark.parametrize(
    ("text", "path", "name"),
    [
        ("add_item loses things", "shop/cart.py", "add_item"),
        ("postage is wrong when shipping", "shop/tax.py", "parcel_cost"),
        ('File "C:\\app\\shop\\cart.py", line 9, in x', "shop/cart.py", "clear"),
        ("raise LIMIT to 5", "shop/cart.py", ""),
        ("something in menu.ts is off", "web/menu.ts", "openMenu"),
        ('Listen() hangs " OR * NEAR(', "cmd/main.go", "Listen"),
    ],
)
def test_the_best_place(project, text, path, name):
    project.write(FILES)
    best = find_places(project.repo, Clues(text))[0]
    assert (best.path, best.name) == (path, name)


def test_given_paths_bound_the_search(project):
    project.write(FILES)
    assert {place.path for place in find_places(project.repo, Clues("add_item", ("web",)))} == {
        "web/menu.ts"
    }


def test_a_second_run_reads_only_changed_files_and_the_best_few(project, monkeypatch):
    project.write({f"m{n}.py": f"def f{n}(): pass\n" for n in range(200)})
    find_places(project.repo, Clues("anything"))
    project.write({"m77.py": "def renamed_thing(): pass\n"})
    read, real = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.add(path) or real(path))
    assert find_places(project.repo, Clues("renamed thing"))[0].path == "m77.py"
    assert len(read) <= 21


def test_a_damaged_index_is_rebuilt(project):
    project.write(FILES | {".git/daft-agent/index-2.sqlite": "rubbish" * 99})
    assert find_places(project.repo, Clues("add_item"))[0].name == "add_item"
