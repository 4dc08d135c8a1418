"""The Triton backend."""

from ops.shared.binding import Operator, bind_kernels
from ops.shared.internals import prepare_triton

LABEL = "Triton"

prepare_triton()


def operators(tier: str) -> dict[str, Operator]:
    return bind_kernels(__name__, tier)
