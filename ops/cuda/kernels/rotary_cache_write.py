from torch import Tensor

from ops.cuda.kernels.rotation import pair_layout
from ops.cuda.runtime import Kernel, cdiv

TAKES = ("rotary_dim",)
_THREADS = 128

rotary_cache_write = Kernel(__file__, "rotary_cache_write")


def launch(*tensors: Tensor) -> None:
    query, key, value, sin, cos, *caches, ends, output = tensors
    batch, length, heads, group, pairs, _ = query.shape
    width, adjacent = pair_layout((query, key, value, *caches, output), sin, cos)
    threads = batch * length * heads * (group + 2) * pairs // width
    types = (query.dtype if one is None else one.dtype for one in (query, sin, cos, ends))
    rotary_cache_write[*types, width, adjacent, _THREADS](cdiv(threads, _THREADS), _THREADS)(
        *tensors
    )
