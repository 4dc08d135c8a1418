"""`grad_output @ weight`, through only the rows of `weight` that lie in the active chunks."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.contract.indices import Chunks
from ops.shared.machine.precision import dot_precision

AUTOCAST = autocast.lower


def check(grad_output: Tensor, weight: Tensor, active_chunks: Chunks, chunk_size: int) -> None:
    check_tensor("grad_output", grad_output, ndim=[2])
    check_tensor("weight", weight, ndim=[2], like=grad_output)
    check_shape("weight", weight, (grad_output.shape[1], weight.shape[1]))
    indices.check_chunks(active_chunks, chunk_size, len(weight), like=grad_output)


def forward(
    launch: Launch, grad_output: Tensor, weight: Tensor, active_chunks: Chunks, chunk_size: int
) -> Tensor:
    output = grad_output.new_empty(grad_output.shape[0], weight.shape[1])
    if not (output.numel() and len(weight) and len(active_chunks)):
        return output.zero_()
    # The chunks are summed over, so a repeat would count twice.
    if "repeats" not in getattr(launch, "takes", ()):
        active_chunks = indices.without_repeats(active_chunks)
    chunks = indices.as_tensor(active_chunks, output.device)
    chunk_size = min(chunk_size, len(weight))
    launch(grad_output, weight, chunks, output, chunk_size, dot_precision(output.dtype))
    return output
