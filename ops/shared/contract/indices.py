"""Lists of neurons, of chunks and of routed rows, which the sparse and grouped operators take."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops.shared.contract.arguments import check_count, check_tensor

Chunks = Tensor | Sequence[int]

INDEX_DTYPES = (torch.int32, torch.int64)


def check_index(name: str, index: object, like: Tensor) -> None:
    check_tensor(name, index, ndim=[1], like=like, dtypes=INDEX_DTYPES)


def check_chunks(active_chunks: Chunks, chunk_size: int, rows: int, like: Tensor) -> None:
    """`rows` are cut into chunks, of which the last may be short."""
    check_count("chunk_size", chunk_size)
    if not isinstance(active_chunks, (list, tuple, range)):
        check_index("active_chunks", active_chunks, like)
    elif any(type(chunk) is not int for chunk in active_chunks):
        raise TypeError(f"active_chunks must hold ints, not {active_chunks!r}")
    require_inside("active_chunks", active_chunks, count_chunks(rows, chunk_size))


def require_inside(name: str, numbers: Chunks, size: int) -> None:
    """Numbers that are not at hand pass. Kernels skip those outside."""
    for number in at_hand(numbers):
        if not 0 <= number < size:
            raise IndexError(f"{name} must be at least 0 and below {size}, but holds {number}")


def require_partition(name: str, sizes: Tensor, total: int) -> None:
    if known := at_hand(sizes):
        if min(known) < 0:
            raise ValueError(f"{name} must not be negative, but holds {min(known)}")
        if sum(known) != total:
            raise ValueError(f"{name} must add up to the {total} rows, not to {sum(known)}")


def require_permutation(name: str, order: Tensor) -> None:
    known = at_hand(order)
    require_inside(name, known, len(known))
    if missing := set(range(len(known))).difference(known):
        raise ValueError(f"{name} must name each row once, but lacks {min(missing)}")


def at_hand(numbers: Chunks) -> Sequence[int]:
    """None on a GPU, where reading them would wait, or in a compiler's stand-in for a tensor."""
    if not isinstance(numbers, Tensor):
        return numbers
    real = type(numbers) is Tensor and not torch.compiler.is_compiling()
    return numbers.tolist() if real and numbers.is_cpu else ()


def count_chunks(rows: int, chunk_size: int) -> int:
    return -(-rows // chunk_size)


def as_tensor(active_chunks: Chunks, device: torch.device) -> Tensor:
    if isinstance(active_chunks, Tensor):
        return active_chunks
    return torch.tensor(active_chunks, device="cpu").to(device, non_blocking=True)


def without_repeats(chunks: Chunks) -> Chunks:
    """In a tensor a repeat becomes -1, since `unique` would wait for the GPU."""
    if not isinstance(chunks, Tensor):
        return sorted(set(chunks))
    if len(chunks) < 2:
        return chunks
    ordered = chunks.sort().values
    ordered[1:].masked_fill_(ordered[1:] == ordered[:-1], -1)
    return ordered
