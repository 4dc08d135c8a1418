"""Models whose layers run on any backend of `ops`."""

from modules.swapping import Coverage, restore, set_backend
from ops.torch.functional import rotary_position_embedding as torch_rotary_position_embedding

__all__ = ["Coverage", "restore", "set_backend", "torch_rotary_position_embedding"]
