import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted

from daft_agent.diff import File, apply, compare
from daft_agent.finetune.general import general_triples
from daft_agent.finetune.injection import inject
from daft_agent.finetune.lessons import Teacher
from daft_agent.locate.places import split_file
from daft_agent.propose.drafts import first_draft
from daft_agent.propose.excerpt import Excerpt, Line
from daft_agent.syntax import parses
from daft_agent.triple import Triple

TEXTS = st.lists(
    st.sampled_from(["a", "b", "", "-a", "@@", "--- x.py", "```"]), min_size=1, max_size=8
)


def triple_of(before, after, instruction="Raise the limit"):
    before, after = (
        {path: File(text.encode()) for path, text in files.items()} for files in (before, after)
    )
    return Triple(before, instruction, compare(before, after))


def spelled(tokens):
    return bytes(token for token in tokens if token < 256).decode()


def excerpt_of(path, lines):
    file = File("".join(f"{line}\n" for line in lines).encode())
    return Excerpt(path, file, tuple(map(Line, range(len(lines)))), range(len(lines)))


@given(st.sampled_from(["diff", "file"]), TEXTS, TEXTS, TEXTS, TEXTS)
def test_the_grammar_allows_the_reply_for_any_edit_and_reads_it_back(objective, a, b, new_a, new_b):
    excerpts = {"y.py": excerpt_of("y.py", a), "x.py": excerpt_of("x.py", b)}
    texts = zip(excerpts, ("\n".join(new_a), "\n".join(new_b)), strict=True)
    edit = {label: text for label, text in texts if text != excerpts[label].text}
    draft = first_draft(objective, excerpts)
    for part in draft.reply(edit) if edit else ():
        assert part in draft.choices() or part.marker == draft.free[0]
        draft = draft.after(part)
    assert draft.edit == edit


def test_a_long_file_is_narrowed_and_its_diff_stays_whole():
    body = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(500))
    edited = body.replace("return 7\n", "return -7\n").replace("return 400\n", "return -400\n")
    before = {"src/a.py": body, "tests/test_a.py": "x = 1\n"}
    lesson = Teacher(Scripted("")).lesson(
        triple_of(before, {"src/a.py": edited, "tests/test_a.py": "x = 2\n"})
    )
    assert len(lesson.prompt) < 200
    assert (
        spelled(lesson.reply)
        == "--- a.py\n-    return 7\n+    return -7\n@@\n-    return 400\n+    return -400\n"
    )
    assert spelled(lesson.reply[n] for n in lesson.written) == "    return -7\n    return -400\n"


def test_what_cannot_be_narrowed_is_counted():
    teacher, long = Teacher(Scripted("")), "".join(f"x{n} = {n}\n" for n in range(300))
    triples = (
        triple_of({"a.py": long}, {"a.py": long.replace("=", "+=")}),
        triple_of({}, {"b.py": "x\n"}),
    )
    assert not list(teacher.lessons(triples))
    assert teacher.skipped == {"too_long": 1, "not_an_edit": 1}


def test_a_file_saved_on_windows_gives_the_same_lesson():
    lessons = [
        Teacher(Scripted("")).lesson(triple_of({"a.py": old}, {"a.py": old.replace("1", "2")}))
        for old in ("x = 1\ny = 0\n", "\ufeffx = 1\r\ny = 0")
    ]
    assert len({(*each.prompt, *each.reply) for each in lessons}) == 1


@pytest.mark.parametrize(("instruction", "openings"), [("Raise x", 3), ("Raise x, see z.py", 0)])
def test_a_distractor_counts_towards_omega_unless_it_is_named(instruction, openings):
    teacher = Teacher(Scripted(""), distracted=1.0)
    teacher.lesson(triple_of({"z.py": "x = 5\n"}, {"z.py": "x = 6\n"}))
    lesson = teacher.lesson(triple_of({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"}, instruction))
    assert "x = 5" in spelled(lesson.prompt)
    assert len(lesson.openings) == openings


def test_injected_bugs_parse_and_their_triples_undo_them():
    originals = [apply(each.patch, each.before) for each in general_triples()]
    made = [
        (files, triple)
        for files in originals
        for path, file in files.items()
        for place in split_file(path, file)
        if place.symbol
        for triple in inject(place, random.Random(0), 4)
    ]
    assert len(made) > len(originals)
    for files, triple in made:
        assert triple.before != files == apply(triple.patch, triple.before)
        assert all(parses(path, file.data) for path, file in triple.before.items())
