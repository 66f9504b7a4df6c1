"""Requests with no test: those that code answers, and what code adds to a model's edit."""

import pytest
from scripted import Replies, propose

from daft_agent import accept, undo
from daft_agent.refactor.headers import new_parameter

SHOP = {
    "shop/__init__.py": 'from .tax import add_tax\n\n__all__ = ["add_tax"]\n',
    "shop/settings.py": "TAX_RATE = 0.2  # of the net price\nRETRY_LIMIT = 3\n",
    "shop/tax.py": "from shop.settings import TAX_RATE\n\n\n"
    "def add_tax(price):\n    total = price * (1 + TAX_RATE)\n    return round(total, 2)\n",
    "shop/cart.py": "import json\n\nfrom shop import tax\n\n\nclass Cart:\n"
    "    def __init__(self, items=[]):\n        self.items = items\n\n"
    "    def gross(self):\n        # add_tax rounds.\n        total = sum(self.items)\n"
    "        return tax.add_tax(total)\n\n\n"
    'def load(path):\n    return Cart(json.load(open(path, encoding="ascii")))\n',
    "README.md": "Call `add_tax`.\n",
    "CHANGELOG.md": "- add_tax is new.\n",
}


def changed(project, text, *replies, files=SHOP, **options):
    """The added lines of the first proposal, by file. None if there is no proposal."""
    project.commit(files)
    proposals = propose(project, text, Replies(*replies), first=True, **options)
    if not proposals:
        return None
    start = project.snapshot()
    accept(project.repo, proposals[0])
    undo(project.repo)
    assert project.snapshot() == start
    return {
        change.path: [line.strip() for hunk in change.hunks for line in hunk.added if line.strip()]
        for change in proposals[0].patch.files
    }


@pytest.mark.parametrize(
    "text",
    [
        "Rename add_tax to with_vat",
        "rename `add_tax()` -> `with_vat`",
        "add_tax should be called with_vat",
        "Rename\xa0\u201cadd_tax\u201d\nto with_vat",
    ],
)
def test_a_rename_reaches_imports_exports_callers_and_pages(project, text):
    assert changed(project, text) == {
        "README.md": ["Call `with_vat`."],
        "shop/__init__.py": ["from .tax import with_vat", '__all__ = ["with_vat"]'],
        "shop/cart.py": ["# with_vat rounds.", "return tax.with_vat(total)"],
        "shop/tax.py": ["def with_vat(price):"],
    }


def test_a_rename_leaves_namesakes_alone(project):
    assert changed(project, "Rename load to read_cart") == {
        "shop/cart.py": ["def read_cart(path):"]
    }


def test_a_variable_is_renamed_in_its_own_function(project):
    assert changed(project, "In gross, rename total to net", report=print) == {
        "shop/cart.py": ["net = sum(self.items)", "return tax.add_tax(net)"]
    }


def test_a_parameter_is_renamed_with_its_keywords(project):
    files = SHOP | {"main.py": "from shop import add_tax\n\nadd_tax(price=1)\ndict(price=1)\n"}
    found = changed(project, "Rename the price parameter of add_tax to net", files=files)
    assert found["main.py"] == ["add_tax(net=1)"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "a.go": "package a\n\nfunc oldName() int { return 1 }\n",
                "b.go": "package a\n\nvar x = oldName()\n",
            },
            {"a.go": ["func newName() int { return 1 }"], "b.go": ["var x = newName()"]},
        ),
        (
            {
                "a.ts": "export const oldName = () => 1;\r\n",
                "b.js": "import { oldName } from './a';\noldName();\n",
            },
            {
                "a.ts": ["export const newName = () => 1;"],
                "b.js": ["import { newName } from './a';", "newName();"],
            },
        ),
    ],
)
def test_a_rename_in_other_languages(project, files, expected):
    assert changed(project, "Rename oldName to newName", files=files) == expected


@pytest.mark.parametrize(
    ("text", "paths", "cause"),
    [
        ("Rename add_tax to TAX_RATE", (), "uses TAX_RATE already"),
        ("Rename Cart.items to goods", (), "cannot be told apart"),
        ("Rename add_tax to with_vat", ("shop/tax.py",), "not among the paths"),
    ],
)
def test_an_unsafe_rename_is_declined(project, text, paths, cause):
    said = []
    assert changed(project, text, paths=paths, report=said.append) is None
    assert cause in said[-1]


def test_a_protected_file_stops_the_whole_rename(project):
    files, said = SHOP | {".daft-agent.toml": '[guard]\nprotect = ["shop/cart.py"]\n'}, []
    assert changed(project, "Rename add_tax to with_vat", files=files, report=said.append) is None
    assert "protects" in said[-1]


@pytest.mark.parametrize(
    ("text", "path", "line"),
    [
        ("Raise the tax rate to 0.25", "shop/settings.py", "TAX_RATE = 0.25  # of the net price"),
        ("the retry limit should be 5, not 3", "shop/settings.py", "RETRY_LIMIT = 5"),
        ("Set workers to 8", "deploy.yaml", "workers: 8"),
    ],
)
def test_a_value_is_changed(project, text, path, line):
    assert changed(project, text, files=SHOP | {"deploy.yaml": "port: 80\nworkers: 2\n"}) == {
        path: [line]
    }


def test_a_mutable_default_is_replaced(project):
    assert changed(project, "Every Cart shares the same items") == {
        "shop/cart.py": ["def __init__(self, items=None):", "if items is None:", "items = []"]
    }


def test_a_setting_is_defined_imported_and_used(project):
    assert changed(project, "Add a PRICE_DIGITS setting of 2, and use it in add_tax") == {
        "shop/settings.py": ["PRICE_DIGITS = 2"],
        "shop/tax.py": [
            "from shop.settings import PRICE_DIGITS, TAX_RATE",
            "return round(total, PRICE_DIGITS)",
        ],
    }


def test_a_new_method_gets_its_import(project):
    reply = ":\n        return math.prod(self.items)\n\nprint(Cart().product())\n```"
    assert changed(project, "Add a product method to Cart", ("product(self", ")" + reply)) == {
        "shop/cart.py": ["import math", "def product(self):", "return math.prod(self.items)"]
    }


def test_a_new_file_imports_from_the_project(project):
    reply = ("```python\n", "import os\n\n\ndef twice(n):\n    return 2 * TAX_RATE\n```")
    assert changed(project, "Create shop/more.py, with twice the TAX_RATE", reply) == {
        "shop/more.py": [
            "from shop.settings import TAX_RATE",
            "def twice(n):",
            "return 2 * TAX_RATE",
        ]
    }


@pytest.mark.parametrize("path", ["../out.py", ".git/hooks/x.py", "secret.py"])
def test_no_file_is_created_outside_or_over_an_ignored_one(project, path):
    files = SHOP | {".gitignore": "secret.py\n", "secret.py": "KEY = 1\n"}
    assert changed(project, f"Create {path}", ("```python\n", "x = 1\n```"), files=files) is None


WITH_RATE = (
    "def add_tax(price, rate):\n    total = price * (1 + rate)\n    return round(total, 2)\n```"
)
RATE_REQUEST = "Add a required rate parameter to add_tax"


def test_callers_follow_a_new_signature(project):
    call = (
        "Update this call",
        "from shop import tax\n\n        return tax.add_tax(total, 0.2)\n```",
    )
    rewrite = ("", f"from shop.settings import TAX_RATE\n\n\n{WITH_RATE}")
    assert changed(project, RATE_REQUEST, call, rewrite)["shop/cart.py"] == [
        "return tax.add_tax(total, 0.2)"
    ]


@pytest.mark.parametrize(
    ("text", "caller", "call"),
    [
        (
            " in place of 2, and pass 0.5 from the callers",
            "def f():\n    add_tax(\n        1,\n    )",
            "1, rate=0.5,",
        ),
        ("", "def f(rate):\n    add_tax(price=1)  # é", "add_tax(price=1, rate=rate)  # é"),
    ],
)
def test_callers_pass_on_a_value_that_is_at_hand(project, text, caller, call):
    files = {"tax.py": "def add_tax(price):\n    return price\n"}
    files["user.py"] = f"from tax import add_tax\n\n\n{caller}\n"
    reply = ("", "def add_tax(price, rate):\n    return price * rate\n```")
    assert changed(project, RATE_REQUEST + text, reply, files=files)["user.py"] == [call]


def test_a_caller_is_changed_in_its_arguments_only(project):
    call = (
        "Update this call",
        "from shop import tax\n\n        return -tax.add_tax(total, 1)\n```",
    )
    rewrite = ("", f"from shop.settings import TAX_RATE\n\n\n{WITH_RATE}")
    assert changed(project, RATE_REQUEST, call, rewrite) is None


def test_a_model_that_would_skip_the_new_parameter_is_made_to_start_it(project):
    files = {"tax.py": "def add_tax(price):\n    return price\n"}

    class Forgetful(Replies):
        def _next(self, tokens):
            started = b"price, rate" in bytes(each for each in tokens if each < 256)
            reply = (
                "(price, rate):\n    return price * rate"
                if started
                else "(price):\n    return price"
            )
            self.replies = [(b"", f"def add_tax{reply}\n```".encode())]
            return super()._next(tokens)

    project.commit(files)
    (proposal,) = propose(project, RATE_REQUEST, Forgetful(), first=True)
    assert b"price * rate" in proposal.after["tax.py"].data


@pytest.mark.parametrize("reply", [WITH_RATE, WITH_RATE.replace("rate)\n  ", "0.2)\n  ")])
def test_a_broken_caller_or_an_unused_parameter_is_no_proposal(project, reply):
    assert (
        changed(project, RATE_REQUEST, ("", f"from shop.settings import TAX_RATE\n\n\n{reply}"))
        is None
    )


GO = {
    "cart.go": "package shop\n\nconst (\n\tminItems   = 1\n\tisWrapping = true\n)\n\n"
    "type Cart struct{ name string }\n\nfunc (c *Cart) Name() string {\n\treturn c.name\n}\n"
}


def test_go_gets_its_receiver_its_import_and_tabs(project):
    reply = ("(c *Cart) Loud(", ") string {\n    return strings.ToUpper(c.name)\n}\n```")
    project.commit(GO)
    (proposal,) = propose(project, "Add a Loud method to Cart", Replies(reply), first=True)
    assert b'\nimport "strings"\n' in (data := proposal.after["cart.go"].data)
    assert b"func (c *Cart) Loud() string {\n\treturn strings" in data


def test_a_new_go_file_joins_its_package_and_has_no_demonstration(project):
    reply = ("package shop\n\n", 'import "fmt"\n\nfunc one() int { return 1 }\n\nfunc main() {')
    found = changed(project, "Create one.go with one()", reply, files=GO)
    assert found == {"one.go": ["package shop", "func one() int { return 1 }"]}


def test_an_aligned_constant_is_changed(project):
    assert changed(project, "Make the minimum items 2", files=GO) == {"cart.go": ["minItems   = 2"]}


def test_two_renames_are_one_patch(project):
    found = changed(project, "Rename load to read_cart and gross to with_tax")
    assert found == {"shop/cart.py": ["def with_tax(self):", "def read_cart(path):"]}


@pytest.mark.parametrize(
    "text",
    [
        "load should be called twice",
        "rename fails to load a cart as json",
        "Add exception handling to load",
        "add_tax returns 2 but should be 3",
        "Make the speed limit 9",
    ],
)
def test_what_only_sounds_like_an_exact_edit_is_left_to_the_model(project, text):
    said = []
    assert changed(project, text, report=said.append) is None
    assert any(line.startswith("Reading") for line in said)


def test_a_new_function_is_used_where_the_request_says(project):
    use = (
        "Call cents in",
        "from shop.settings import TAX_RATE\n\n\n"
        + SHOP["shop/tax.py"].partition("\n\n\n")[2].replace("round(total, 2)", "cents(total)")
        + "```",
    )
    new = ("def cents(n):", "\n    return round(n, 2)\n```")
    assert changed(project, "Add a function cents(n), and use it in add_tax", use, new) == {
        "shop/tax.py": ["return cents(total)", "def cents(n):", "return round(n, 2)"]
    }


def test_a_request_for_two_functions_changes_both(project):
    files = {"a.py": "def first(n):\n    return n\n", "b.py": "def second(n):\n    return -n\n"}
    replies = [(text[:9], text.replace("n\n", "n * 2\n") + "```") for text in files.values()]
    found = changed(project, "Double the result of first and second", *replies, files=files)
    assert found == {"a.py": ["return n * 2"], "b.py": ["return -n * 2"]}


@pytest.mark.parametrize(
    "reply", ["import os\n\n\ndef half(n):\n    return n", "def other(n):\n    return n"]
)
def test_no_issue_is_answered_by_an_unused_import_or_a_lost_function(project, reply):
    files = {"a.py": "def half(n):\n    return n\n"}
    assert (
        changed(project, "half is off\n" + "So it goes. " * 40, ("", f"{reply}\n```"), files=files)
        is None
    )


def test_a_constant_is_not_put_inside_another(project):
    files = {"a.py": 'NAMES = ", ".join(\n    "ab"\n)\n\n\ndef size():\n    return 7\n'}
    found = changed(project, "Add SIZE = 7 and use it in size", files=files)
    assert found == {"a.py": ["SIZE = 7", "return SIZE"]}


@pytest.mark.parametrize(
    "body", ['return f"wait 30 s"', "match n:\n        case 30:\n            return 1"]
)
def test_no_name_is_put_into_a_string_or_a_pattern(project, body):
    files = {"a.py": f"def wait(n):\n    {body}\n"}
    assert changed(project, "Add DELAY = 30 and use it in wait", files=files) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def line(words):", 'def line(words, sep=", "):'),
        ("def line(words: list) -> str:", 'def line(words: list, sep: str = ", ") -> str:'),
        ("def line(*words, **options):", 'def line(*words, sep=", ", **options):'),
        ("def line(**words):", 'def line(sep=", ", **words):'),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_literal_becomes_a_parameter_with_no_model(project, old, new, ending):
    code = f'\ufeff# é\n{old}\n    """Joined by ", "."""\n    return "é" + ", ".join(words)\n'
    files = {"a.py": code.replace("\n", ending)}
    found = changed(project, "Give line a sep argument, default ', '", files=files)
    assert found == {"a.py": [new, 'return "é" + sep.join(words)']}


def test_a_literal_with_the_parameters_name_is_the_one_that_is_meant(project):
    files = {"a.py": "class Pool:\n    def __init__(self) -> None:\n        self.size = 1\n"}
    assert changed(project, "Pool should take a size argument, default 1", files=files) == {
        "a.py": ["def __init__(self, size: int = 1) -> None:", "self.size = size"]
    }


@pytest.mark.parametrize("words", ["defaulting to", "that defaults to", "default"])
def test_a_parameter_may_have_an_everyday_word_for_its_name(project, words):
    files = {"a.py": 'def greet():\n    return "Hello " + "you"\n'}
    assert changed(project, f"Give greet a name argument {words} 'you'", files=files) == {
        "a.py": ['def greet(name="you"):', 'return "Hello " + name']
    }


def test_callers_pass_the_literal_that_became_a_required_parameter(project):
    files = {"a.py": 'def bar(n):\n    return "#" * n\n\n\nprint(f"[{bar(3)}]")\n'}
    text = 'Add a required parameter fill to bar in place of "#"'
    assert changed(project, text, files=files) == {
        "a.py": ["def bar(n, fill):", "return fill * n", "print(f\"[{bar(3, fill='#')}]\")"]
    }


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("def grow(n):\n    return n + 1\n", "1"),
        ("def grow(n):\n    return n or False\n", "False"),
        ("def grow(n):\n    return n * 9 + 9\n", "9"),
        ("def grow(n):\n    tries = 9\n    return n * tries\n", "9"),
        ("def grow(n):\n    return n * 9\n", "None, in place of 9"),
        ("def grow(n):\n    return n * 9\n", "9, and raise ValueError if it is negative"),
        ("def grow(n=9):\n    return n\n", "9"),
        ("def grow(n):\n    return n and grow(n // 9)\n", "9"),
    ],
)
def test_a_literal_that_may_mean_something_else_is_left_to_the_model(project, code, value):
    text = f"Add a parameter tries to grow, default {value}"
    assert changed(project, text, files={"a.py": code}) is None


HALF = {"a.py": "def half(n):\n    return n / 2\n"}


@pytest.mark.parametrize("header", ["def half(n=0):", "def half(n: int) -> float:"])
def test_a_dressed_up_signature_answers_no_request(project, header):
    reply = ("", f"{header}\n    return n / 2\n```")
    assert changed(project, "half should give 0 for None", reply, files=HALF) is None


def test_a_rewrite_ends_with_its_function_even_if_the_model_goes_on(project):
    reply = ("", "def half(n):\n    return n // 2\n\ndef third(n):\n" + "    n += 1\n" * 99)
    assert changed(project, "Make half round down", reply, files=HALF) == {
        "a.py": ["return n // 2"]
    }


def test_a_required_parameter_gets_no_default(project):
    reply = ("", "def half(n, parts: int = 2):\n    return n / parts\n```")
    found = changed(project, "Add a required parameter parts to half", reply, files=HALF)
    assert found == {"a.py": ["def half(n, parts: int):", "return n / parts"]}


def test_a_class_is_given_a_special_method(project):
    reply = ("def __len__(self", "):\n        return len(self.items)\n```")
    assert changed(project, "give Cart a __len__ that counts its items", reply) == {
        "shop/cart.py": ["def __len__(self):", "return len(self.items)"]
    }


def test_a_new_function_is_used_in_the_class_that_the_request_names(project):
    files = {"a.py": "class Box:\n    def size(self):\n        return 1 * 2\n"}
    use = ("Call twice in", "class Box:\n    def size(self):\n        return twice(1)\n```")
    new = ("def twice(n):", "\n    return n * 2\n```")
    found = changed(project, "Add a function twice(n) and use it in Box", use, new, files=files)
    assert found == {"a.py": ["return twice(1)", "def twice(n):", "return n * 2"]}


@pytest.mark.parametrize(
    ("code", "start"),
    [
        ("def f():", "def f(size"),
        ("def g(a):\n    pass\n\ndef f(b=(1, 2)):", "def g(a):\n    pass\n\ndef f(b=(1, 2), size"),
        ("def f(a, **rest):", "def f(a, size"),
        ("def f(\n    a,\n    b,\n):", "def f(\n    a,\n    b,\n    size"),
        ("func (c *Cart) f(a int) int {", "func (c *Cart) f(a int, size"),
    ],
)
def test_where_a_new_parameter_is_started_for_the_model(code, start):
    offset, text, _ = new_parameter(code, "size", ["f"])
    assert code[:offset] + text == start
