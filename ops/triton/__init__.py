"""The Triton backend."""

from ops.shared.internals import prepare_triton

LABEL = "Triton"

prepare_triton()
