"""What a backend may use of the shared part: the tuner, its tables, and views of tensors."""

from ops.shared import spaces
from ops.shared.machine.hardware import capability, multiprocessors
from ops.shared.machine.internals import dependent_launches, interpreting, overlapping
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import Space, autotune
from ops.shared.views.layout import fits_int32
from ops.shared.views.relayout import (
    as_product,
    channels_last,
    column_major,
    empty_aligned,
    split_inner,
    worth_aligning,
    worth_channels_last,
)

__all__ = [
    "Space",
    "as_product",
    "autotune",
    "capability",
    "channels_last",
    "column_major",
    "dependent_launches",
    "empty_aligned",
    "fits_int32",
    "interpreting",
    "multiprocessors",
    "overlapping",
    "pairs",
    "spaces",
    "split_inner",
    "worth_aligning",
    "worth_channels_last",
]
