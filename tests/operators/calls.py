"""Calls that between them reach every kernel, and the tier whose kernel each one reaches."""

from dataclasses import dataclass, field, replace

import torch

import ops
from ops.shared.binding.catalog import backward_parts
from tests.operators.options import OPTIONS
from tests.support import ATTENTION, CACHE_WRITE, ROTARY, integers, random

INDEX = {"index": integers([7 * place % 37 for place in range(45)], torch.int32)}
LONG_INDEX = {"index": INDEX["index"].repeat(23)}
CHUNKS = {"active_chunks": integers([3, 0, 3, 1]), "chunk_size": 12}
GROUPS = {"group_sizes": integers([19, 0, 3])}
SHUFFLED = GROUPS | {"gather_indices": integers([7 * place % 22 for place in range(22)])}


@dataclass
class Call:
    tier: str
    operator: str
    shapes: list
    options: dict = field(default_factory=dict)
    builds_on_plain: bool = False
    """Whether the tuned path launches a plain kernel, beside one of its own."""

    def __str__(self):
        return f"{self.tier}-{self.operator}"

    def tensors(self, dtype=torch.float16):
        return [random(*shape, dtype=dtype) for shape in self.shapes]

    def __call__(self, name, *tensors):
        function = getattr(ops.get_backend(name, self.tier), self.operator)
        return function(*tensors, **self.options)


ENDS = {"ends": integers([7, 20]), "interleaved": False}
PROJECTIONS = [(2, 7, 6, 24), (2, 7, 2, 24), (2, 7, 2, 24)]
POOLING = {"kernel_size": (3, 2), "stride": 2, "padding": 1, "ceil_mode": True}
EXTENTS = {"starts": integers([0, 23], torch.int32), "ends": integers([45, 40])}
LONG_EXTENTS = {"starts": integers([0, 23], torch.int32), "ends": integers([530, 26])}

PLAIN_CALLS = [
    Call("plain", "cache_attention", [(2, 6, 7, 24), *[(2, 2, 50, 24)] * 2], EXTENTS),
    Call("plain", "fused_add_rms_norm", [(3, 7, 75), (3, 7, 75), (75,)], {"eps": 1e-5}),
    Call("plain", CACHE_WRITE, [*PROJECTIONS, (7, 12), (7, 12), *[(2, 2, 20, 24)] * 2], ENDS),
    Call("plain", "add", [(5, 3, 21), (3, 1)]),
    Call("plain", "addmm", [(37,), (19, 45), (45, 37)], {"beta": -0.5, "alpha": 1.5}),
    Call("plain", "bmm", [(2, 19, 21), (2, 21, 37)]),
    Call("plain", "conv2d", [(2, 3, 7, 6), (5, 3, 3, 2), (5,)], {"stride": 2, "padding": 1}),
    Call("plain", "max_pool2d", [(2, 3, 8, 5)], POOLING),
    Call("plain", "mm", [(19, 45), (45, 37)]),
    Call("plain", "poly_norm", [(3, 7, 75), (3,), (1,)], {"eps": 1e-5}),
    Call("plain", "rms_norm", [(3, 7, 75), (75,)], {"eps": 1e-5}),
    Call("plain", ROTARY, [(2, 5, 3, 80), (2, 5, 40), (2, 5, 40)], {"interleaved": False}),
    Call("plain", ATTENTION, [(1, 2, 19, 24), (1, 2, 45, 24), (1, 2, 45, 24), (19, 45)]),
    Call("plain", "silu", [(5, 21)]),
    Call("plain", "softmax", [(3, 7, 75)]),
    Call("plain", "swiglu", [(5, 21), (5, 21)]),
    Call("plain", "gather_matmul_col", [(19, 21), (37, 21)], INDEX | {"activation": "gelu"}),
    Call("plain", "gather_matmul_row", [(19, 45), (37, 35)], INDEX),
    Call("plain", "grouped_gemm", [(22, 21), (3, 37, 21)], SHUFFLED | {"permute_y": True}),
    Call("plain", "sparse_bwd_dbias", [(19, 45)], CHUNKS),
    Call("plain", "sparse_bwd_dw", [(19, 37), (19, 45)], CHUNKS),
    Call("plain", "sparse_bwd_dx", [(19, 45), (45, 37)], CHUNKS),
]
TUNED_CALLS = [
    Call(
        "tuned",
        "cache_attention",
        [(2, 3, 2, 24), *[(2, 1, 530, 24)] * 2],
        LONG_EXTENTS,
        builds_on_plain=True,
    ),
    Call("tuned", "fused_add_rms_norm", [(3, 7, 75), (3, 7, 75), (75,)], {"eps": 1e-5}),
    Call(
        "tuned",
        "addmm",
        [(37,), (5, 192), (192, 37)],
        {"beta": 2, "alpha": 0.25},
        builds_on_plain=True,
    ),
    Call("tuned", "mm", [(19, 96), (96, 300)], builds_on_plain=True),
    Call("tuned", "addmm", [(256, 128), (256, 128), (128, 128)], {"beta": 2, "alpha": 0.25}),
    Call("tuned", "bmm", [(2, 128, 128), (2, 128, 128)]),
    Call("tuned", "conv2d", [(2, 16, 3, 4), (35, 16, 2, 3), (35,)], {"padding": 1}),
    Call("tuned", "max_pool2d", [(2, 3, 8, 5)], POOLING),
    Call("tuned", "mm", [(384, 128), (128, 128)]),
    Call("tuned", "poly_norm", [(3, 7, 75), (3,), (1,)], {"eps": 1e-5}),
    Call("tuned", "rms_norm", [(3, 7, 75), (75,)], {"eps": 1e-5}),
    Call("tuned", CACHE_WRITE, [*PROJECTIONS, (7, 12), (7, 12), *[(2, 2, 20, 24)] * 2], ENDS),
    Call("tuned", ROTARY, [(2, 5, 3, 80), (5, 40), (5, 40)]),
    Call(
        "tuned",
        ATTENTION,
        [(1, 2, 128, 32), (1, 1, 128, 32), (1, 1, 128, 32)],
        {"is_causal": True, "enable_gqa": True},
    ),
    Call("tuned", ATTENTION, [(1, 2, 64, 32), (1, 2, 96, 32), (1, 2, 96, 32)]),
    Call("tuned", "gather_matmul_row", [(3, 1035), (37, 35)], LONG_INDEX, builds_on_plain=True),
    Call("tuned", "grouped_gemm", [(22, 24), (3, 40, 24)], GROUPS),
    Call("tuned", "softmax", [(3, 7, 75)]),
    Call("tuned", "softmax", [(2, 16500)]),
    Call("tuned", "sparse_bwd_dx", [(70, 104), (104, 72)], CHUNKS | {"chunk_size": 32}),
    Call("tuned", "sparse_bwd_dw", [(19, 37), (19, 45)], CHUNKS),
]
CALLS = PLAIN_CALLS + TUNED_CALLS
PARTIAL_WRITE = [*PROJECTIONS, (7, 9), (7, 9), *[(2, 2, 20, 24)] * 2], ENDS | {"rotary_dim": 18}
OPTION_CALLS = [
    *(
        replace(call, options=call.options | OPTIONS[call.operator])
        for call in CALLS
        if call.operator in OPTIONS
    ),
    *(Call(tier, CACHE_WRITE, *PARTIAL_WRITE) for tier in ops.TIERS),
]
BACKWARD_CALLS = [call for call in CALLS if backward_parts(call.operator)]
