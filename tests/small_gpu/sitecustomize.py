"""With this folder on PYTHONPATH, an H100 has an RTX 4090's limits: 8.9, 99 KB and 24 GB.

The compilers still see the H100, or their kernels would not load.
"""

import sys
import types

import torch
import torch.nn.functional as F
from triton.compiler import compiler

MEMORY_BYTES, CONTEXT_BYTES, SHARED_BYTES = 24 * 10**9, 10**9, 99 * 1024
properties, grouped_mm = torch.cuda.get_device_properties, F.grouped_mm


def only_for_us(name, pretended):
    real = getattr(torch.cuda, name)

    def function(*args):
        caller = sys._getframe(1).f_globals["__name__"]
        return (pretended if caller.startswith(("ops.", "dslbench.")) else real)(*args)

    setattr(torch.cuda, name, function)


def smaller(*device):
    names = "uuid", "multi_processor_count", "L2_cache_size"
    kept = {name: getattr(properties(*device), name) for name in names}
    limits = {"total_memory": MEMORY_BYTES, "shared_memory_per_block_optin": SHARED_BYTES}
    return types.SimpleNamespace(**kept, **limits)


def waiting_grouped_mm(*args, offs):
    """As PyTorch's does on this capability."""
    if not torch.compiler.is_compiling():
        offs.cpu()
    return grouped_mm(*args, offs=offs)


def limit_memory():
    share = (MEMORY_BYTES - CONTEXT_BYTES) / properties().total_memory
    torch.cuda.set_per_process_memory_fraction(share)


assert compiler.max_shared_mem
compiler.max_shared_mem = lambda device: SHARED_BYTES
only_for_us("get_device_capability", lambda *_: (8, 9))
only_for_us("get_device_name", lambda *_: "A smaller GPU")
only_for_us("get_device_properties", smaller)
F.grouped_mm = waiting_grouped_mm
torch.cuda._lazy_call(limit_memory)
