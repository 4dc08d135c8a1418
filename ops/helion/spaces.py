"""The shared tables of the tuned paths, with Helion's own choice: descriptors or pointers."""

import functools

import torch

from ops.toolkit import Space, spaces


def _marked(configs: list[dict[str, int]], describe: int) -> list[dict[str, int]]:
    return [config | {"DESCRIBE": describe} for config in configs]


def _waves(sizes: dict[str, int], dtype: torch.dtype) -> list[dict[str, int]]:
    # A batch is stored whole, which takes as much shared memory as an addend does.
    tiles = spaces.WAVES.candidates(sizes | {"ADDEND": 2} if sizes["B"] > 1 else sizes, dtype)
    return _marked(tiles, 1) + _marked(tiles[:1], 0)


def _either_way(shared: Space) -> Space:
    def candidates(sizes: dict[str, int], dtype: torch.dtype) -> list[dict[str, int]]:
        tiles = shared.candidates(sizes, dtype)
        return _marked(tiles[:5], 1) + _marked(tiles[:3], 0)

    return Space(shared.sizes, candidates, shared.interpreted | {"DESCRIBE": 1})


# A tile has one block size for each dimension, and so no strip.
WAVES = Space(
    functools.partial(spaces.wave_sizes, strips=False),
    _waves,
    spaces.WAVES.interpreted | {"DESCRIBE": 1},
)
ATTENTION = _either_way(spaces.CUT_ATTENTION)
GRAD_QUERY = _either_way(spaces.GRAD_QUERY)
GRAD_KEYS = _either_way(spaces.GRAD_KEYS)
