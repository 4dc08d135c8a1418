"""All the code of one operator, in its three parts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dslbench.experiments.code import (
    ENTRY_POINTS,
    KERNEL,
    LAUNCH,
    PYTHON,
    RUNTIME,
    Piece,
    UncountableError,
    runtime,
)
from dslbench.experiments.code.anatomy import declares_device_code, with_parts
from dslbench.experiments.code.files import Files, missing
from dslbench.experiments.code.foreign import with_strings_apart
from dslbench.experiments.code.reach import Reached, always_accepts, reach
from dslbench.experiments.code.sources import Home


class Count(NamedTuple):
    pieces: list[Piece]
    not_counted: list[str]
    objection: str | None
    """To the backend's runtime, which is then counted as this operator's own code."""


@dataclass(frozen=True)
class Code:
    home: Home
    reached: Reached
    starts: Collection[Path]
    """The files whose namesakes in other languages belong to it."""
    stem: str
    """Of its own files."""

    @property
    def paths(self) -> set[Path]:
        files = Files(self.home, self.reached, self.starts)
        python = (module.path for _, module in self.reached.pieces)
        return {*self.starts, *python, *files.named, *files.included}

    def count(self, operators: tuple[str, ...]) -> Count:
        """`operators` are those that the runtime may not name."""
        files = Files(self.home, self.reached, self.starts)
        pieces = [one for piece, _ in self.reached.pieces for one in with_strings_apart(piece)]
        pieces += files.pieces(pieces, [self.stem])
        adaptor = {piece.name for piece in pieces if runtime.in_runtime(piece, self.home)}
        pieces = with_parts(pieces, adaptor)
        if objection := adaptor and runtime.objection(self.home, pieces, operators):
            pieces = [p.but(part=LAUNCH) if p.part == RUNTIME else p for p in pieces]
        require_whole(pieces, self.reached.libraries)
        if files.vendors_headers and not any(map(declares_device_code, pieces)):
            raise _no_kernel(files.vendors_headers)
        libraries = sorted(self.reached.libraries | files.system_headers)
        return Count(pieces, libraries, objection or None)


def of_launches(home: Home, name: str, tier: str, parts: Sequence[str]) -> Code | None:
    """None if a part is missing. A tuned path leaves some inputs to the plain kernel."""
    modules = []
    for part in parts:
        if not (plain := home.module(f"{home.package}.kernels.{part}")):
            return None
        tuned = home.module(f"{home.package}.tuned.{part}") if tier == "tuned" else None
        modules += [plain] if not tuned else [tuned] if always_accepts(tuned) else [tuned, plain]
    starts = [f"{module.name}.{entry}" for module in modules for entry in ENTRY_POINTS]
    own = [f"{home.package}.{folder}.{name}" for folder in ("kernels", "tuned")]
    return Code(home, reach(home, starts, own), [one.path for one in modules], name)


def of_function(home: Home, name: str) -> Code | None:
    """By its dotted name. Its own file is the one that defines it."""
    module, local = home.resolve(name)
    if not module:
        return None
    starts = [module.path] * (module.path.stem == local)
    return Code(home, reach(home, [name], [module.name]), starts, module.path.stem)


def require_whole(pieces: Sequence[Piece], libraries: Collection[str] = ()) -> None:
    """Refuse a count that lacks the code that does the work."""
    named = missing(piece for piece in pieces if piece.part != RUNTIME)
    if named and all(piece.language == PYTHON for piece in pieces):
        raise UncountableError(f"it uses {named}, whose source was not read")
    if libraries and not any(piece.part == KERNEL for piece in pieces):
        raise _no_kernel(libraries)


def _no_kernel(libraries: Collection[str]) -> UncountableError:
    return UncountableError(f"it has no kernel of its own, and uses {', '.join(sorted(libraries))}")
