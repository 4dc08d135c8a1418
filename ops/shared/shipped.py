"""Winners that come with the package, so that the GPUs in `winners/` need no search.

A file there serves every GPU whose name holds the file's own.
"""

import dataclasses
import functools
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from ops.shared.tuning_cache import Bucket, Choice

FOLDER = Path(__file__).with_name("winners")
# In doublings or halvings of a size, and in arguments of another kind.
_FURTHEST = 5


def near(bucket: Bucket, gpu: str) -> list[Choice]:
    """The kernel's winners in `bucket` and in those around it, the nearest first."""
    winners = (winner for winner in _load(gpu) if winner.bucket.kernel == bucket.kernel)
    distances = [(_distance(winner.bucket, bucket), winner) for winner in winners]
    distances.sort(key=lambda pair: pair[0])
    return [winner for distance, winner in distances if distance <= _FURTHEST]


def write(name: str, choices: Iterable[Choice]) -> None:
    """A line for each bucket, so that a change shows in a diff."""
    lines = {
        json.dumps(
            dataclasses.asdict(choice.bucket)
            | {"config": choice.config, "candidates_tried": choice.candidates_tried},
            separators=(",", ":"),
        )
        for choice in choices
    }
    (FOLDER / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in sorted(lines)))


def read(path: Path) -> list[Choice]:
    winners = []
    for entry in map(json.loads, path.read_text().splitlines()):
        bucket = Bucket(entry.pop("kernel"), entry.pop("sizes"), entry.pop("kinds"))
        winners.append(Choice(bucket, **entry, search_seconds=0, origin="shipped"))
    return winners


@functools.cache
def _load(gpu: str) -> Sequence[Choice]:
    return [winner for path in FOLDER.glob("*.jsonl") if path.stem in gpu for winner in read(path)]


def _distance(one: Bucket, other: Bucket) -> float:
    if one.sizes.keys() != other.sizes.keys() or len(one.kinds) != len(other.kinds):
        return math.inf
    steps = sum(abs(math.log2(size / other.sizes[name])) for name, size in one.sizes.items())
    return steps + sum(map(str.__ne__, one.kinds, other.kinds))
