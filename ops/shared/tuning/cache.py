"""The tuner's winners on disk: a file for each GPU model, kernel source and bucket of sizes."""

import dataclasses
import functools
import hashlib
import json
import os
import sys
import uuid
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch

from ops.shared.machine.toolchain import toolchain_of

Config = dict[str, int]
Origin = Literal["search", "cache", "shipped"]

SCHEMA_VERSION = 1
FOLDER_VARIABLE = "DSLBENCH_CACHE_DIR"


@dataclass(frozen=True)
class Bucket:
    """The calls of a kernel that share a winner."""

    kernel: str
    sizes: dict[str, int]
    kinds: list[str]
    """What of each argument, besides its size, can change the winner."""


@dataclass(frozen=True)
class Choice:
    bucket: Bucket
    config: Config
    candidates_tried: int
    search_seconds: float
    origin: Origin


class Entry:
    """The place in the cache of one search."""

    def __init__(self, bucket: Bucket, candidates: list[Config], budget: int) -> None:
        self._bucket = bucket
        self._candidates = candidates
        toolchain = toolchain_of(bucket.kernel)
        self._identity = {
            **dataclasses.asdict(bucket),
            "source": _source_digest(bucket.kernel),
            "gpu": torch.cuda.get_device_name(),
            toolchain.name: toolchain.version(),
            "candidates": candidates[:budget],
        }
        digest = hashlib.sha256(json.dumps(self._identity).encode()).hexdigest()
        self.path = cache_folder() / "tuning" / f"{bucket.kernel}-{digest[:16]}.json"

    def load(self) -> Choice | None:
        """The stored winner. A missing or damaged file only costs a new search."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["schema_version"] != SCHEMA_VERSION:
                return None
            return self._choice(stored["trials"], stored["search_seconds"], "cache")
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def store(self, trials: list[tuple[Config, float]], search_seconds: float) -> Choice:
        """Keep a search's configurations and their times, and return its winner."""
        stored = {
            "schema_version": SCHEMA_VERSION,
            **self._identity,
            "trials": trials,
            "search_seconds": search_seconds,
        }
        draft = self.path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(stored))
            draft.replace(self.path)
        except OSError as error:
            warnings.warn(
                f"tuning results are not kept: cannot write to {self.path.parent} "
                f"({error.strerror}); set {FOLDER_VARIABLE}",
                stacklevel=1,
            )
        return self._choice(trials, search_seconds, "search")

    def _choice(
        self, trials: list[tuple[Config, float]], search_seconds: float, origin: Origin
    ) -> Choice:
        winner, _ = min(trials, key=lambda trial: float(trial[1]))
        config = self._candidates[self._candidates.index(winner)]  # Refuses a stranger.
        return Choice(self._bucket, config, len(trials), float(search_seconds), origin)


def cache_folder() -> Path:
    """Where the tuner keeps its winners, and a toolchain may keep what it has compiled."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(FOLDER_VARIABLE) or caches / "dslbench")


def home_of(module: str) -> Path:
    """The folder of a kernel's backend, or of the kernel's file if that stands alone."""
    folder = _file_of(module).parent
    return folder.parent if folder.name in ("kernels", "tuned") else folder


def _file_of(module: str) -> Path:
    return Path(sys.modules[module].__file__ or "")


@functools.cache
def _source_digest(module: str) -> str:
    """A digest of the whole backend, since its kernels build on each other."""
    file, home = _file_of(module), home_of(module)
    patterns = toolchain_of(module).sources
    if file.parent == home:  # It stands alone, but for its namesakes in other languages.
        files = {file, *(one for p in patterns for one in home.glob(p) if one.stem == file.stem)}
    else:
        files = {one for pattern in patterns for one in home.rglob(pattern)}
    sources = (path.read_bytes() for path in sorted(files))
    return hashlib.sha256(b"".join(sources)).hexdigest()
