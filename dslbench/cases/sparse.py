"""The sparse operators. Their indices are in a random order, and none is repeated."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from dslbench.cases.case import Case, Random
from ops.shared.contract.indices import count_chunks


def _choose(random: Random, count: int, size: int) -> Tensor:
    return random(size).argsort(stable=True)[:count].clone()


def _col(random: Random, m: int, k: int, neurons: int, s: int) -> tuple[Tensor | str, ...]:
    return random(m, k), random(neurons, k), _choose(random, s, neurons), random(neurons), "relu"


def _row(random: Random, m: int, n: int, neurons: int, s: int) -> tuple[Tensor, ...]:
    return random(m, s), random(neurons, n), _choose(random, s, neurons), random(n)


def _with_listed_chunks(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """PyTorch's loop needs the chunks on the host, and would otherwise wait for them."""
    *tensors, chunks, size = inputs
    return *tensors, chunks.tolist(), size


def _gather_case(operator: str, arguments: Callable[..., tuple[Any, ...]]) -> Case:
    return Case(
        operator,
        arguments,
        axes="rows features neurons active",
        flops=lambda m, features, neurons, s: 2 * m * features * s,
        touched=lambda m, features, neurons, s: (m + s) * features + m * s,
        full=(16, 8192, 32768, 8192),
        quick=(5, 296, 301, 77),
        core=False,
        sparse=True,
    )


def _chunk_case(
    operator: str,
    tensors: Callable[..., tuple[Tensor, ...]],
    dense: Callable[..., Tensor],
    flops: Callable[..., int],
    touched: Callable[..., int],
) -> Case:
    """`flops` and `touched` take the number of active rows in place of the chunks."""

    def arguments(random: Random, m: int, d_in: int, d_out: int, count: int, size: int) -> tuple:
        made = tensors(random, m, d_in, d_out)
        return *made, _choose(random, count, count_chunks(d_out, size)), size

    return Case(
        operator,
        arguments,
        axes="rows d_in d_out chunks chunk_size",
        flops=lambda m, d_in, d_out, count, size: flops(m, d_in, count * size),
        touched=lambda m, d_in, d_out, count, size: touched(m, d_in, d_out, count * size),
        full=(2048, 8192, 2048, 3, 64),
        quick=(296, 136, 131, 3, 24),
        core=False,
        sparse=True,
        dense_counterpart=dense,
        for_pytorch=_with_listed_chunks,
    )


CASES = [
    _gather_case("gather_matmul_col", _col),
    _gather_case("gather_matmul_row", _row),
    _chunk_case(
        "sparse_bwd_dbias",
        lambda random, m, d_in, d_out: (random(m, d_out),),
        dense=lambda grad_output, *_: grad_output.sum(0),
        flops=lambda m, d_in, active: m * active,
        touched=lambda m, d_in, d_out, active: m * active + d_out,
    ),
    _chunk_case(
        "sparse_bwd_dw",
        lambda random, m, d_in, d_out: (random(m, d_in), random(m, d_out)),
        dense=lambda input, grad_output, *_: grad_output.T @ input,
        flops=lambda m, d_in, active: 2 * m * d_in * active,
        touched=lambda m, d_in, d_out, active: m * (d_in + active) + d_out * d_in,
    ),
    _chunk_case(
        "sparse_bwd_dx",
        lambda random, m, d_in, d_out: (random(m, d_out), random(d_out, d_in)),
        dense=lambda grad_output, weight, *_: grad_output @ weight,
        flops=lambda m, d_in, active: 2 * m * d_in * active,
        touched=lambda m, d_in, d_out, active: (m + d_in) * active + m * d_in,
    ),
]
