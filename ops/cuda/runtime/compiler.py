"""From one instance of a template to machine code, which is kept on disk. It needs no GPU."""

import contextlib
import functools
import hashlib
import json
import re
import uuid
import zipfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from ops.toolkit import cache_folder

INCLUDE = re.compile(r'^#include "(.+)".*', re.MULTILINE)
# NVRTC's own cache would leave out the assembler's report.
_OPTIONS = "-std=c++20", "--ptxas-options=-v", "--no-cache"
_ENTRY = re.compile(r"\s\.entry\s")
_PARAMETER = re.compile(r"\.param (?:\.align (\d+) \.b8 \w+\[(\d+)\]|\.(\w+))")
_SCALARS = {"u8": "?", "u32": "i", "u64": "q", "f32": "f", "f64": "d"}


class CompileError(RuntimeError):
    """It holds the compiler's messages."""


class Binary(NamedTuple):
    cubin: bytes
    symbol: str
    parameters: tuple[str, ...]
    """The format of each, as `struct` spells it."""
    waits: bool
    """Whether it waits for the kernel before it, and so may start before that has ended."""
    registers: int
    spill_bytes: int
    static_shared_bytes: int
    log: str


@functools.cache
def version() -> str:
    return metadata.version("nvidia-cuda-nvrtc")


@functools.cache
def build(source: Path, instance: str, architecture: str) -> Binary:
    """`instance` is such as `name<half, 128>`."""
    texts = [file.read_text() for file in _reached(source, {})]
    identity = json.dumps([texts, instance, architecture, version(), Path(__file__).read_text()])
    digest = hashlib.sha256(identity.encode()).hexdigest()
    path = cache_folder() / "nvrtc" / f"{source.stem}-{digest[:32]}.zip"
    # A missing or damaged file only costs a compilation.
    with contextlib.suppress(OSError, zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as kept:
        facts = json.loads(kept.read("facts"))
        return Binary(kept.read("cubin"), **facts | {"parameters": tuple(facts["parameters"])})
    binary = _compile(source, instance, architecture)
    with contextlib.suppress(OSError):  # The tuner warns of a cache that cannot be written.
        _keep(binary, path)
    return binary


def _reached(file: Path, found: dict[Path, None]) -> dict[Path, None]:
    if file not in found:
        found[file] = None
        for name in INCLUDE.findall(file.read_text()):
            _reached((file.parent / name).resolve(), found)
    return found


def _keep(binary: Binary, path: Path) -> None:
    """Another process sees all of the file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    facts, draft = binary._asdict(), path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    with zipfile.ZipFile(draft, "w") as file:
        file.writestr("cubin", facts.pop("cubin"))
        file.writestr("facts", json.dumps(facts))
    draft.replace(path)


def _compile(source: Path, instance: str, architecture: str) -> Binary:
    options = *_OPTIONS, f"-arch={architecture}", f"-I{find_nvidia_header_directory('cudart')}"
    _, program = nvrtc.nvrtcCreateProgram(source.read_bytes(), bytes(source), 0, [], [])

    def fetch(what: str) -> bytes:
        room = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{what}")(program, room)
        return bytes(room)

    try:
        nvrtc.nvrtcAddNameExpression(program, instance.encode())
        (failure,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        log = fetch("ProgramLog").decode().rstrip("\0")
        if failure:
            raise CompileError(f"{instance} does not compile for {architecture}:\n{log}")
        symbol = nvrtc.nvrtcGetLoweredName(program, instance.encode())[1].decode()
        cubin, ptx = fetch("CUBIN"), fetch("PTX").decode()
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    (entry,) = (one for one in _ENTRY.split(ptx) if one.startswith(f"{symbol}("))
    parameters = tuple(_format(*found) for found in _PARAMETER.findall(entry.partition(")")[0]))
    report = log.partition(f"Function properties for {symbol}\n")[2].partition("Compiling")[0]
    units = "registers", "bytes stack frame", "bytes smem"
    used = (int(found[1]) if (found := re.search(rf"(\d+) {u}", report)) else 0 for u in units)
    registers, stack, shared = used
    waits = "griddepcontrol.wait" in entry
    return Binary(cubin, symbol, parameters, waits, registers, stack, shared, log)


def _format(alignment: str, size: str, scalar: str) -> str:
    """A structure is a tensor map, or else it is made of 64-bit words."""
    if scalar:
        return _SCALARS[scalar]
    return f"{size}s" if int(alignment) >= 64 else f"{int(size) // 8}q"
