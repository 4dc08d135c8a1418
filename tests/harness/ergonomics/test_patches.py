"""Applying a patch, measuring it, and reading what an error says of it."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dslbench.experiments.ergonomics import EDITED_LINE, OTHER_LINE, messages, patches
from dslbench.experiments.ergonomics.copies import Copy
from dslbench.experiments.ergonomics.patches import PatchError, Revision

SOURCE = "def kernel(x):\n    y = x + 1\n\n    total = y * y + x\n    return total\n"
PATCH = """\
--- a/kernels/k.py
+++ b/kernels/k.py
@@ -2,3 +2,3 @@ def kernel(x):
     y = x + 1
 
-    total = y * y + x
+    total = y * exp(y)  # Größer.
"""  # noqa: W293
PATCHED = SOURCE.replace("y + x", "exp(y)  # Größer.")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/k.py").write_text(SOURCE)
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        PATCH,
        PATCH.rstrip("\n"),
        PATCH + "\n\n",
        PATCH.replace("\n \n", "\n\n"),
        PATCH.replace("\n", "\r\n"),
        f"\N{BYTE ORDER MARK}{PATCH}",
        f"Why.\n\ndiff --git a/x b/x\nindex 1..2 100644\n{PATCH}\\ No newline at end of file\n",
        PATCH.replace("/kernels", "/ops/mine/kernels"),
        PATCH.replace("k.py\n", "k.py\t2020-01-01 10:00:00\n"),
        PATCH.replace("-2,3 +2,3", "-40,3 +40,3"),
    ],
)
def test_a_patch_applies_however_it_was_saved(saved, folder):
    (file := folder / "saved.patch").write_bytes(saved.encode())
    assert patches.apply(patches.read(file), folder) == [Revision("kernels/k.py", SOURCE, PATCHED)]
    assert (folder / "kernels/k.py").read_text() == SOURCE


def test_a_patch_may_add_a_file(folder):
    added = "--- /dev/null\n+++ b/kernels/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
    revisions = patches.apply(f"{PATCH}diff --git a/x b/x\n{added}", folder)
    assert revisions[1] == Revision("kernels/new.py", "", "x = 1\n")


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (PATCH.replace("x + 1", "x + 2"), "hunk at line 2 of kernels/k.py no longer applies"),
        (PATCH.replace("k.py", "q.py"), "has no file b/kernels/q.py"),
        (PATCH.replace("b/kernels", "../kernels"), "not inside the backend's folder"),
        (PATCH.replace("b/kernels", "/kernels"), "not inside the backend's folder"),
        (PATCH + "+    z = 1\n", "has not the lines that it counts"),
        (PATCH.replace("-2,3", "-2,4"), "has not the lines that it counts"),
        (PATCH + PATCH, "two parts for kernels/k.py"),
        (PATCH.replace("exp(y)", "exp(y"), "leaves kernels/k.py with a syntax error"),
        ("total = y * exp(y)\n", "it changes nothing"),
        ("", "it changes nothing"),
    ],
)
def test_a_bad_patch_names_its_fault(patch, cause, folder):
    with pytest.raises(PatchError, match=cause):
        patches.measure(patch, patches.apply(patch, folder))


def test_a_hunk_that_has_moved_must_fit_one_place(folder):
    (folder / "kernels/k.py").write_text(f"\n{SOURCE}{SOURCE}")
    with pytest.raises(PatchError, match="fits several places"):
        patches.apply(PATCH, folder)
    (folder / "kernels/k.py").write_text(SOURCE + SOURCE)
    assert patches.apply(PATCH, folder)[0].after == PATCHED + SOURCE


@pytest.mark.parametrize(
    ("name", "before", "after", "size"),
    [
        ("k.py", SOURCE, PATCHED, (3, 2, 1)),
        (
            "k.py",
            SOURCE,
            SOURCE.replace("(x)", "(\n    x,\n    b,\n)").replace("1", "b"),
            (3, 1, 1),
        ),
        ("k.py", SOURCE, SOURCE.replace("1", "2").replace("n total", "n -total"), (2, 1, 2)),
        ("k.cu", "f();\n__syncthreads();\ng();\n", "f();\ng();  // Quick.\n", (0, 4, 1)),
    ],
)
def test_a_change_costs_tokens_and_not_layout(name, before, after, size):
    edit = patches.measure("", [Revision(name, before, after)])
    assert (edit.added, edit.removed, edit.places) == size


@given(*[st.lists(st.sampled_from("abc"), max_size=8)] * 2)
def test_no_fewer_tokens_would_do(before, after):
    def subsequences(words):
        return {one for n in range(9) for one in itertools.combinations(words, n)}

    kept = max(map(len, subsequences(before) & subsequences(after)))
    edit = patches.measure("", [Revision("k.cu", " ".join(before), " ".join(after))])
    assert (edit.added, edit.removed) == (len(after) - kept, len(before) - kept)


EDITED, OTHER = "    total = y * exp(y)  # Größer.", "    y = x + 1"


@pytest.mark.parametrize(
    ("text", "line", "points_to"),
    [
        ('File "{}/kernels/k.py", line 4', 0, EDITED_LINE),
        ("{}/kernels/k.py(2): error", 0, OTHER_LINE),
        ("# src[k.py:4]: total = ...", 0, EDITED_LINE),
        (f"at 4:2:\n{OTHER}\n{EDITED}\n      ^\nNo.", 0, EDITED_LINE),
        (f"{EDITED}\n{OTHER}\n    ^^^^\n", 0, OTHER_LINE),
        (f"in\n{EDITED}", 0, EDITED_LINE),
        (f"{EDITED}\n    generated = 1\n    ^", 0, ""),
        ("/a/library/k.py:4: no", 0, ""),
        ("No.", 4, EDITED_LINE),
        ("No.", 2, ""),
    ],
)
def test_where_a_message_points(text, line, points_to, folder):
    copy = Copy("mine", "", folder, patches.apply(PATCH, folder))
    (folder / "kernels/k.py").write_text(PATCHED)
    frames = [(f"{folder}/kernels/k.py", line)]
    said = messages.message(text.format(folder), frames, copy)
    assert said.points_to == points_to
    assert said.text == text.replace("{}/", "").strip()
    assert said.length == len(said.text)


def test_a_message_holds_its_causes_once_each():
    first, again, last = KeyError("a"), KeyError("a"), ValueError("b" * 5000)
    again.__context__, last.__cause__ = first, again
    assert messages.said_by(last) == f"KeyError: 'a'\nValueError: {'b' * 5000}\n"
