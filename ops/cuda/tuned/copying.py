"""Copies into a layout that TMA reads."""

from collections.abc import Callable

from torch import Tensor

from ops.cuda.runtime import Kernel, TensorMap, cdiv

copy = Kernel(__file__, "copy")


def describable(
    first: Tensor, second: Tensor, ready: Callable[[Tensor], bool] = TensorMap.describes
) -> list[Tensor]:
    """Each tensor if it is `ready`, and otherwise a contiguous copy but for its padded rows."""
    results, jobs = [], []
    for tensor in first, second:
        results.append(result := tensor if ready(tensor) else _padded(tensor))
        if result is not tensor:
            jobs += [view if view.ndim == 4 else view[:, None] for view in (tensor, result)]
    if jobs:
        threads = max(job.shape[:-1].numel() * 2 * cdiv(job.shape[-1], 16) for job in jobs)
        start = copy[first.dtype]((cdiv(threads, 256), len(jobs) // 2), 256)
        start(*(*jobs, None, None)[:4])
    return results


def _padded(tensor: Tensor) -> Tensor:
    *leading, length = tensor.shape
    multiple = 64 if length > 64 else 8  # A row of a panel then lies in one line of the cache.
    return tensor.new_empty(*leading, cdiv(length, multiple) * multiple)[..., :length]
