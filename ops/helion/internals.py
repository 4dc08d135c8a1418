"""Every use of Helion's private API, each with its reason."""

import logging
import os
import warnings

import helion
import torch
import triton
import triton.language as tl
from helion.autotuner.config_spec import ConfigSpec
from helion.runtime.triton import helpers

from ops.toolkit import interpreting, multiprocessors


def prepare_helion() -> None:
    # Or Helion would move the compile cache of every other backend in this process to its own.
    os.environ.setdefault("TRITON_CACHE_DIR", triton.knobs.cache.dir)
    # torch 2.14 says this of the graph that Helion builds to store a tile by halves.
    warnings.filterwarnings("ignore", "Raw SymInt value")
    # It warns of the hints for Helion's own search, which runs only if it is asked for.
    logging.getLogger("helion._compiler.device_ir_analysis").setLevel(logging.ERROR)
    if not torch.cuda.is_available():
        _count_the_cpu_as_an_h100()
    if interpreting():
        # The interpreter makes a Python call for each element of any maximum but Triton's own.
        helpers.max_propagate_nan = lambda x, dim: tl.max(x, dim)


def _count_the_cpu_as_an_h100() -> None:
    """Without a GPU, Helion refuses persistent programs, drops descriptors and pads products.

    What is checked under the interpreter or compiled for sm_90 would then not be what a GPU runs.
    """
    supports = ConfigSpec.supports_config_key
    ConfigSpec.supports_config_key = lambda self, key: (
        key == "host_tensor_descriptors" or supports(self, key)
    )
    helion.runtime.get_num_sm = lambda device, **_: multiprocessors(device)
    helion._compat._supports_tensor_descriptor = lambda: True
    helion._compat._min_dot_size = lambda device, lhs, rhs: (1, 1, 16)
