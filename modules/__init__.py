"""Models and layers that run on any backend of `ops`."""

from modules.chunk_sparse import ChunkSparseLinear
from modules.decoding import Decoder
from modules.moe import MoE
from modules.norms import FusedAddRMSNorm, PolyNorm
from modules.selective import SelectiveMLP
from modules.swapping import Coverage, restore, set_backend
from ops.torch.functional import rotary_position_embedding as torch_rotary_position_embedding

__all__ = [
    "ChunkSparseLinear",
    "Coverage",
    "Decoder",
    "FusedAddRMSNorm",
    "MoE",
    "PolyNorm",
    "SelectiveMLP",
    "restore",
    "set_backend",
    "torch_rotary_position_embedding",
]
