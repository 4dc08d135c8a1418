"""What a backend may use of the shared part: toolchains, the tuner, its tables, and views."""

from ops.shared import spaces
from ops.shared.machine.hardware import capability, multiprocessors, shared_memory
from ops.shared.machine.internals import Launched, dependent_launches, interpreting, overlapping
from ops.shared.machine.toolchain import DoesNotFitError, Resources, Toolchain, TritonToolchain
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import Space, autotune
from ops.shared.tuning.cache import cache_folder
from ops.shared.views.layout import fits_int32
from ops.shared.views.relayout import (
    as_product,
    channels_last,
    column_major,
    empty_aligned,
    split_inner,
    worth_aligning,
    worth_channels_last,
    worth_padding,
)

__all__ = [
    "DoesNotFitError",
    "Launched",
    "Resources",
    "Space",
    "Toolchain",
    "TritonToolchain",
    "as_product",
    "autotune",
    "cache_folder",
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
    "shared_memory",
    "spaces",
    "split_inner",
    "worth_aligning",
    "worth_channels_last",
    "worth_padding",
]
