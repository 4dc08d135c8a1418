"""The entries of `grad_output.sum(0)` that lie in the active chunks. The others are zero."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import indices
from ops.shared.contract.arguments import check_tensor
from ops.shared.contract.indices import Chunks


def check(grad_output: Tensor, active_chunks: Chunks, chunk_size: int) -> None:
    check_tensor("grad_output", grad_output, ndim=[2])
    indices.check_chunks(active_chunks, chunk_size, grad_output.shape[1], like=grad_output)


def forward(launch: Launch, grad_output: Tensor, active_chunks: Chunks, chunk_size: int) -> Tensor:
    output = grad_output.new_zeros(grad_output.shape[1])
    if grad_output.numel() and len(active_chunks):
        chunks = indices.as_tensor(active_chunks, output.device)
        launch(grad_output, chunks, output, min(chunk_size, len(output)))
    return output
