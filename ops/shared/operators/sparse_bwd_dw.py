"""The rows of `grad_output.T @ input` that lie in the active chunks. The others are zero."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.contract.indices import Chunks
from ops.shared.machine.precision import dot_precision

AUTOCAST = autocast.lower


def check(input: Tensor, grad_output: Tensor, active_chunks: Chunks, chunk_size: int) -> None:
    check_tensor("input", input, ndim=[2])
    check_tensor("grad_output", grad_output, ndim=[2], like=input)
    check_shape("grad_output", grad_output, (input.shape[0], grad_output.shape[1]))
    indices.check_chunks(active_chunks, chunk_size, grad_output.shape[1], like=input)


def forward(
    launch: Launch, input: Tensor, grad_output: Tensor, active_chunks: Chunks, chunk_size: int
) -> Tensor:
    output = input.new_empty(grad_output.shape[1], input.shape[1])
    if not (output.numel() and input.shape[0] and len(active_chunks)):
        return output.zero_()
    chunks = indices.as_tensor(active_chunks, input.device)
    chunk_size = min(chunk_size, len(output))
    launch(input, grad_output, chunks, output, chunk_size, dot_precision(input.dtype))
    return output
