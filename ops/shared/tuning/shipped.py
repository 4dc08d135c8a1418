"""Winners that come with a backend, so that the GPUs in its `winners/` need no search.

A file there serves every GPU whose name holds the file's own.
"""

import dataclasses
import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ops.shared.tuning.cache import Bucket, Choice, home_of

# In doublings or halvings of a size, and in arguments of another kind.
_FURTHEST = 5


def near(bucket: Bucket, gpu: str) -> list[Choice]:
    """The kernel's winners in `bucket` and in those around it, the nearest first."""
    known = _load(folder_of(bucket.kernel), gpu)
    winners = (winner for winner in known if winner.bucket.kernel == bucket.kernel)
    distances = [(_distance(winner.bucket, bucket), winner) for winner in winners]
    distances.sort(key=lambda pair: pair[0])
    return [winner for distance, winner in distances if distance <= _FURTHEST]


def folder_of(kernel: str) -> Path:
    return home_of(kernel) / "winners"


def write(name: str, choices: Iterable[Choice]) -> None:
    """A file for each backend, and a line for each bucket, so that a change shows in a diff."""
    lines: dict[Path, set[str]] = defaultdict(set)
    for choice in choices:
        entry = {"config": choice.config, "candidates_tried": choice.candidates_tried}
        line = json.dumps(dataclasses.asdict(choice.bucket) | entry, separators=(",", ":"))
        lines[folder_of(choice.bucket.kernel)].add(f"{line}\n")
    for folder, own in lines.items():
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.jsonl").write_text("".join(sorted(own)))


def read(path: Path) -> list[Choice]:
    winners = []
    for entry in map(json.loads, path.read_text().splitlines()):
        bucket = Bucket(entry.pop("kernel"), entry.pop("sizes"), entry.pop("kinds"))
        winners.append(Choice(bucket, **entry, search_seconds=0, origin="shipped"))
    return winners


@functools.cache
def _load(folder: Path, gpu: str) -> Sequence[Choice]:
    return [winner for path in folder.glob("*.jsonl") if path.stem in gpu for winner in read(path)]


def _distance(one: Bucket, other: Bucket) -> float:
    if one.sizes.keys() != other.sizes.keys() or len(one.kinds) != len(other.kinds):
        return math.inf
    steps = sum(abs(math.log2(size / other.sizes[name])) for name, size in one.sizes.items())
    return steps + sum(map(str.__ne__, one.kinds, other.kinds))
