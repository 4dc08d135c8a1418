"""A linear layer that trains only some of its rows in each step."""

import torch
from torch import Tensor, nn

from modules.backends import as_backend
from ops import Backend
from ops.shared.contract.arguments import check_count
from ops.shared.contract.indices import Chunks, count_chunks


class ChunkSparseLinear(nn.Linear):
    """An `nn.Linear` whose rows get a gradient only in the chunks that `active_chunks` lists.

    Set `active_chunks` before a forward pass. While it is None, the layer is dense.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        chunk_size: int = 64,
        sparse_dx: bool = False,
        backend: str | Backend = "triton",
    ) -> None:
        check_count("chunk_size", chunk_size)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.chunk_size = chunk_size
        self.sparse_dx = sparse_dx
        self.backend = as_backend(backend)
        self.active_chunks: Chunks | None = None

    @classmethod
    def from_linear(
        cls,
        linear: nn.Linear,
        *,
        chunk_size: int = 64,
        sparse_dx: bool = False,
        backend: str | Backend = "triton",
    ) -> "ChunkSparseLinear":
        """A layer that shares the parameters of `linear`, so that their optimizer still works."""
        if type(linear) not in (nn.Linear, cls):
            raise TypeError(f"linear must be an nn.Linear, not {type(linear).__name__}")
        sizes = linear.in_features, linear.out_features
        layer = cls(
            *sizes, device="meta", chunk_size=chunk_size, sparse_dx=sparse_dx, backend=backend
        )
        layer.weight, layer.bias = linear.weight, linear.bias
        return layer.train(linear.training)

    @property
    def num_chunks(self) -> int:
        return count_chunks(self.out_features, self.chunk_size)

    def forward(self, input: Tensor) -> Tensor:
        if self.active_chunks is None:
            return super().forward(input)
        return self.backend.chunk_sparse_linear(
            input, self.weight, self.bias, self.active_chunks, self.chunk_size, self.sparse_dx
        )

    def extra_repr(self) -> str:
        sparsity = f"chunk_size={self.chunk_size}, sparse_dx={self.sparse_dx}"
        return f"{super().extra_repr()}, {sparsity}, backend={self.backend.name!r}"
