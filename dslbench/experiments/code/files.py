"""The files in other languages that an operator's Python names, and the headers they include."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pygments.lexers import find_lexer_class_for_filename

from dslbench.experiments.code import PYTHON, Piece, UncountableError, syntax
from dslbench.experiments.code.anatomy import instantiated, mentioned, reached_from
from dslbench.experiments.code.foreign import declarations
from dslbench.experiments.code.lexing import INCLUDE
from dslbench.experiments.code.reach import Reached
from dslbench.experiments.code.sources import Home

BUILT = (".so", ".o", ".a", ".cubin", ".fatbin", ".pyc")
_DATA: tuple[str, ...] = (
    ".md",
    ".rst",
    ".txt",
    ".json",
    ".jsonl",
    ".toml",
    ".yaml",
    ".yml",
    ".csv",
    ".log",
    ".pyi",
)
_DATA += (".pt", ".npy", ".npz", ".pkl", ".safetensors")
_LIKE_CUDA = (".h", ".inc", ".inl", ".cl", ".hip", ".metal")  # Pygments takes some for others'.
_VENDORS = re.compile(r"cu|hip|roc|\w+/")
_FILE_NAME = re.compile(r"[\w./*-]*\.\w+|[\w/-]+")


def may_be_source(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and path.suffix not in (*_DATA, *BUILT)


class Files:
    """`starts` are the files of Python that the operator starts in."""

    def __init__(self, home: Home, reached: Reached, starts: Collection[Path]) -> None:
        self._home, self._reached = home, reached
        self._strings = [
            (text, module.path, piece)
            for piece, module in reached.pieces
            for _, text in syntax.strings(piece.source)
        ]
        self._names = {text for text, *_ in self._strings if _FILE_NAME.fullmatch(text)}
        folders = dict.fromkeys([home.folder, *(file.parent for _, file, _ in self._strings)])
        inner = (
            folder / name for folder in folders for name in sorted(self._names) if name[0] != "/"
        )
        self._folders = [*folders, *(one for one in inner if len(one.name) < 99 and one.is_dir())]
        self.named = list(dict.fromkeys([*self._beside(starts), *self._by_name()]))
        self.included: list[Path] = []
        self.system_headers: set[str] = set()
        for text, file, _ in self._strings:
            self._include(text, file)
        for file in self.named:
            self._include(_read(file), file)

    def pieces(self, others: list[Piece], own: Collection[str]) -> list[Piece]:
        """A named file counts whole, and a header as far as it is reached, also from `others`."""
        whole = [
            p for file in self.named for p in pieces_of(file, self._home, file.stem not in own)
        ]
        headers = [piece for file in self.included for piece in pieces_of(file, self._home)]
        nameless = [piece for piece in headers if not piece.identifier]
        used = reached_from([*others, *whole, *nameless, *instantiated(others + headers)], headers)
        return whole + [piece for piece in headers if piece.name in used]

    @property
    def vendors_headers(self) -> list[str]:
        return list(filter(_VENDORS.match, self.system_headers))

    def _beside(self, starts: Collection[Path]) -> Iterator[Path]:
        """`mm.cu` belongs to `mm.py`, however that finds it."""
        pieces = self._reached.pieces
        asking = (module.path for piece, module in pieces if "__file__" in mentioned(piece))
        suffixes = {Path(f"_{name}").suffix for name in self._names}
        for file in [*starts, *asking]:
            for other in sorted(filter(may_be_source, file.parent.glob(f"{file.stem}.*"))):
                if other.suffix != ".py" and (language_of(other) or other.suffix in suffixes):
                    yield other

    def _by_name(self) -> Iterator[Path]:
        """As in `"mm.cu"` and `"*.cu"`, or `load("mm")` where that opens `f"{name}.cu"`."""
        suffixes = sorted({Path(f"_{name}").suffix for name in self._names} - {"", ".py"})
        for text, file, _ in self._strings:
            if text in self._names:
                for name in [text] if "." in text else [text + suffix for suffix in suffixes]:
                    yield from self._find(name, file)

    def _find(self, name: str, beside: Path) -> list[Path]:
        """In the nearest folder that has it."""
        if Path(name).is_absolute():
            return list(filter(may_be_source, [Path(name)]))
        patterns = [(folder, name) for folder in (beside.parent, *self._folders)]
        patterns += [(self._home.path, f"**/{name}")]
        found = (
            sorted(filter(may_be_source, f.glob(one))) for f, one in patterns if name.strip("./")
        )
        return [path.resolve() for path in next(filter(None, found), [])]

    def _include(self, text: str, file: Path) -> None:
        for bracket, name in INCLUDE.findall(text):
            found = self._find(name, file)
            if not found and bracket == '"' and not _VENDORS.match(name):
                raise UncountableError(f"{file.name} includes {name}, which was not found")
            self.system_headers.update([name] if not found and "." in name else [])
            for header in found:
                if header not in (*self.named, *self.included):
                    self.included.append(header)
                    self._include(_read(header), header)


def pieces_of(file: Path, home: Home, helper: bool = True) -> list[Piece]:
    if not (language := language_of(file)):
        raise UncountableError(f"there is no lexer for {file.name}")
    name = f"{home.package}/{os.path.relpath(file, home.folder)}."
    return declarations(Piece(name=name, source=_read(file), helper=helper, language=language))


def missing(pieces: Iterable[Piece]) -> str | None:
    """A file of code that is named, where none was read."""
    strings = (text for p in pieces if p.language == PYTHON for _, text in syntax.strings(p.source))
    code = (".cu", ".cuh", ".cpp", ".cc", ".c", ".ptx", *BUILT)
    return next(
        (text for text in strings if _FILE_NAME.fullmatch(text) and text.endswith(code)), None
    )


def language_of(file: Path) -> str | None:
    lexer = find_lexer_class_for_filename("_.cu" if file.suffix in _LIKE_CUDA else file.name)
    return lexer.__name__ if lexer else None


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace")
