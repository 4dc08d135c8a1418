"""An error as the kernel's author meets it: its text, and the line that it sends them to."""

import itertools
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from dslbench.experiments.code.files import may_be_source
from dslbench.experiments.ergonomics import EDITED_LINE, OTHER_LINE, Message, patches
from dslbench.experiments.ergonomics.copies import Copy

Place = tuple[str, int]
"""A file inside the backend's folder, and the number of a line."""

_MOST_KEPT = 3000
_SHORTEST_QUOTE = 16  # A shorter line is in many a kernel.
# As in `mm.cu(12)`, `mm.py:12` and `"mm.py", line 12`.
_FILE_AND_LINE = re.compile(r'(?<![\w./-])([\w./-]{1,200}\.\w+)(?:\(|"?:|", line )(\d+)')
_CARET = re.compile(r"[\s|]*[~^]*\^[~^]*\s*")


def said_by(error: BaseException) -> str:
    """With its causes, and without the tracebacks, which run through the harness."""
    said = ("".join(traceback.format_exception_only(one)) for one in _chain(error))
    return "".join(dict.fromkeys(said))  # After an illegal access, each CUDA call repeats it.


def frames_of(error: BaseException) -> list[tuple[str, int]]:
    frames = (frame for one in _chain(error) for frame in traceback.extract_tb(one.__traceback__))
    return [(frame.filename, frame.lineno or 0) for frame in frames]


def message(text: str, frames: Sequence[tuple[str, int]], copy: Copy) -> Message:
    """Every traceback passes through the launch, so there only an edited line counts."""
    edited = {(one.name, line) for one in copy.revisions for run in one.places() for line in run}
    shown = {*_named(text, copy.folder), *_quoted(text, copy.folder)}
    passed = {(file.removeprefix(f"{copy.folder}/"), line) for file, line in frames}
    points_to = EDITED_LINE if edited & (shown | passed) else OTHER_LINE if shown else ""
    text = _without_paths(text, copy).strip()
    return Message(text=text[:_MOST_KEPT], length=len(text), points_to=points_to)


def _chain(error: BaseException) -> list[BaseException]:
    """The first cause first, as Python prints them."""
    chain = [error]
    while True:
        last = chain[0]
        cause = last.__cause__ if last.__suppress_context__ else last.__context__
        if cause is None or cause in chain:
            return chain
        chain.insert(0, cause)


def _named(text: str, folder: Path) -> Iterator[Place]:
    """By its whole path, or by its bare name, as in a comment of generated code."""
    for path, line in _FILE_AND_LINE.findall(text.replace(f"{folder}/", "./")):
        name = path.removeprefix("./") if "/" in path else f"kernels/{path}"
        if ("/" not in path or path.startswith("./")) and (folder / name).is_file():
            yield name, int(line)


def _quoted(text: str, folder: Path) -> Iterator[Place]:
    """Of an excerpt with a caret, only the line above that."""
    lines = [line.strip() for line in text.splitlines()]
    marked = {line for line, below in itertools.pairwise(lines) if line and _CARET.fullmatch(below)}
    quotes = marked or {line for line in lines if len(line) >= _SHORTEST_QUOTE}
    for file in filter(may_be_source, folder.rglob("*")):
        for number, line in enumerate(patches.read(file).splitlines(), start=1):
            if line.strip() in quotes:
                yield str(file.relative_to(folder)), number


def _without_paths(text: str, copy: Copy) -> str:
    """They would make its length depend on the machine."""
    text = text.replace(copy.package, copy.backend)
    folders = {str(copy.folder), str(Path.home()), *filter(None, sys.path)}
    for folder in sorted(folders - {"/"}, key=len, reverse=True):
        text = text.replace(f"{folder}/", "")
    return text
