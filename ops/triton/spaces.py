"""Shared tables with Triton's own choices: what a descriptor moves, and a lag in attention."""

from typing import Any

import torch

from ops.shared import spaces
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config

_NONE = {"DESCRIBE_INPUT": 0, "DESCRIBE_WEIGHT": 0, "DESCRIBE_OUTPUT": 0}
_WEIGHT = _NONE | {"DESCRIBE_WEIGHT": 1}


def _described(space: Space, usual: Config) -> Space:
    def sizes(*arguments: Any) -> Sizes:
        *_, permute_x, permute_y, _ = arguments
        return space.sizes(*arguments) | {"PERMUTE_X": 1 + permute_x, "PERMUTE_Y": 1 + permute_y}

    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        # A descriptor moves a block of adjacent rows, and so cannot follow a permutation.
        most = usual | {
            "DESCRIBE_INPUT": int(sizes["PERMUTE_X"] == 1),
            "DESCRIBE_OUTPUT": int(sizes["PERMUTE_Y"] == 1),
        }
        tiles = space.candidates(sizes, dtype)
        return [*(tile | most for tile in tiles), tiles[0] | _WEIGHT, tiles[0] | _NONE]

    return Space(sizes, candidates, space.interpreted | _WEIGHT)


EXPERTS = _described(spaces.EXPERTS, _WEIGHT)
# On an H100, dW is faster stored through pointers, which leave shared memory for a second program.
GRAD_EXPERT_BANDS = _described(spaces.GRAD_EXPERT_BANDS, _NONE)


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    tiles = [tile | {"LAG": 0} for tile in spaces.ATTENTION.candidates(sizes, dtype)]
    # Only long rows of wide heads gain more than the lag's further step costs.
    lagging = sizes["D"] == 128 and "STRIP" not in sizes
    return tiles + [tile | {"LAG": 1} for tile in tiles[2:3] if lagging]


ATTENTION = Space(spaces.CUT_ATTENTION.sizes, _attention, spaces.ATTENTION.interpreted | {"LAG": 0})
