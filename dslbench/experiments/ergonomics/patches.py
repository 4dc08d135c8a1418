"""A unified diff against a backend's folder: what it makes of the files, and how large it is."""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dslbench.experiments.code import lexing
from dslbench.experiments.code.files import language_of
from dslbench.experiments.code.metrics import python_tokens
from dslbench.experiments.ergonomics import Edit

_HEADER = re.compile(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n(?=@@ )", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n", re.MULTILINE)
_NO_FILE = "/dev/null"


class PatchError(ValueError):
    """A patch is malformed, or no longer applies."""


class Revision(NamedTuple):
    """Of one file, by its path inside the backend's folder."""

    name: str
    before: str
    after: str

    def places(self) -> list[range]:
        """Each run of changed lines, by their new numbers. What is only deleted has none."""
        before, after = self.before.splitlines(), self.after.splitlines()
        lines = difflib.SequenceMatcher(None, before, after, autojunk=False)
        runs = (run for run in lines.get_opcodes() if run[0] != "equal")
        return [range(start + 1, end + 1) for *_, start, end in runs]


def read(file: Path) -> str:
    """As an editor on any system may have saved it."""
    return file.read_text("utf-8-sig", errors="replace")


def apply(patch: str, folder: Path) -> list[Revision]:
    """It writes nothing. A hunk may have moved, but its lines must all be there."""
    _, *parts = _HEADER.split(patch.removesuffix("\n") + "\n")
    revisions: dict[str, Revision] = {}
    for old, new, hunks in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        name = _inside(folder, old if new == _NO_FILE else new, exists=old != _NO_FILE)
        if name in revisions:
            raise PatchError(f"it has two parts for {name}")
        before = "" if old == _NO_FILE else read(folder / name)
        revisions[name] = Revision(name, before, _patched(name, before, hunks))
    if all(one.before == one.after for one in revisions.values()):
        raise PatchError("it changes nothing: a patch is a unified diff, as from `git diff`")
    return list(revisions.values())


def measure(patch: str, revisions: Sequence[Revision]) -> Edit:
    """The fewest tokens to add and to remove."""
    added = removed = 0
    for name, *texts in revisions:
        before, after = (_tokens(name, text) for text in texts)
        kept = _longest_common(before, after)
        added, removed = added + len(after) - kept, removed + len(before) - kept
    places = sum(len(revision.places()) for revision in revisions)
    return Edit(patch=patch, added=added, removed=removed, places=places)


def _inside(folder: Path, path: str, exists: bool) -> str:
    """Without what a diff puts in front, such as `a/` or the way to the folder."""
    parts = PurePosixPath(path.strip()).parts
    if ".." in parts or parts[:1] in ((), ("/",)):
        raise PatchError(f"{path} is not inside the backend's folder")
    for start in range(len(parts)):
        file = folder.joinpath(*parts[start:])
        if file.is_file() if exists else file.parent.is_dir():
            return "/".join(parts[start:])
    raise PatchError(f"the backend has no file {path}")


def _patched(name: str, text: str, hunks: str) -> str:
    lines, result, done = text.splitlines(), list[str](), 0
    for line, old, new in _hunks(name, hunks):
        starts = [at for at in range(done, len(lines) + 1) if lines[at : at + len(old)] == old]
        stated = line - bool(old)  # With no lines of its own, a hunk names the one before it.
        if not starts or (len(starts) > 1 and stated not in starts):
            where = "fits several places" if starts else "no longer applies"
            raise PatchError(f"its hunk at line {line} of {name} {where}")
        start = stated if stated in starts else starts[0]
        result += [*lines[done:start], *new]
        done = start + len(old)
    return "".join(f"{line}\n" for line in (*result, *lines[done:]))


def _hunks(name: str, text: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each one's first line, and its lines before and after."""
    _, *parts = _HUNK.split(text)
    for line, *counts, body in (parts[at : at + 4] for at in range(0, len(parts), 4)):
        old, new = (
            [one[1:] for one in body.splitlines() if one[:1] in ("", " ", sign)] for sign in "-+"
        )
        olds, news = (int(count or 1) for count in counts)
        # An editor may leave empty lines behind the last hunk.
        if len(old) < olds or len(new) < news or any(old[olds:] + new[news:]):
            raise PatchError(f"its hunk at line {line} of {name} has not the lines that it counts")
        yield int(line), old[:olds], new[:news]


def _tokens(name: str, text: str) -> Sequence[str]:
    if name.endswith(".py"):
        try:
            return python_tokens(text)
        except SyntaxError as error:
            raise PatchError(f"it leaves {name} with a syntax error: {error}") from error
    if not (language := language_of(Path(name))):
        raise PatchError(f"there is no lexer for {name}")
    return [token.text for token in lexing.tokens(text, language)]


def _longest_common(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of their longest common subsequence, with a row of its table in one integer."""
    places: dict[str, int] = {}
    for place, token in enumerate(one):
        places[token] = places.get(token, 0) | 1 << place
    row = full = (1 << len(one)) - 1
    for token in other:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(one) - row.bit_count()
