"""The GPUs that kernels can be compiled for without one."""

import os
from typing import NamedTuple

TARGET_VARIABLE = "DSLBENCH_TARGET"
USUAL_TARGET = "sm_90"


class Target(NamedTuple):
    capability: tuple[int, int]
    shared_bytes: int
    """The most that a block may take."""
    multiprocessors: int


TARGETS = {
    "sm_80": Target((8, 0), 163 * 1024, 108),  # A100
    "sm_86": Target((8, 6), 99 * 1024, 82),  # RTX 3090
    "sm_89": Target((8, 9), 99 * 1024, 128),  # RTX 4090
    "sm_90": Target((9, 0), 227 * 1024, 132),  # H100
    "sm_100": Target((10, 0), 227 * 1024, 148),  # B200
    "sm_120": Target((12, 0), 99 * 1024, 170),  # RTX 5090
}


def absent_gpu() -> Target:
    """The one that the CPU counts as in this process."""
    return TARGETS[os.environ.get(TARGET_VARIABLE, USUAL_TARGET)]
