"""Tables for `conv2d`, and for the copies that change a layout."""

import torch
from torch import Tensor

from ops.shared.spaces.notation import MN, MNK, table
from ops.shared.spaces.products import FLOAT32_PRODUCTS, INTERPRETED_PRODUCT
from ops.shared.spaces.rows import row_sizes
from ops.shared.tuning import Sizes, Space


def _convolution_sizes(
    input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object
) -> Sizes:
    filters = weight.shape[0]
    return {"M": output.numel() // filters, "N": filters, "K": weight.numel() // filters}


_CONVOLUTIONS = table(
    MNK,
    (32, 128, 64, 8, 3),
    (32, 128, 128, 16, 2),
    (16, 256, 64, 8, 3),
    (16, 256, 128, 16, 2),
    (16, 128, 128, 8, 2),
    (64, 64, 128, 16, 2),
    (64, 256, 32, 8, 3),
)
CONV2D = Space(
    _convolution_sizes,
    lambda sizes, dtype: FLOAT32_PRODUCTS if dtype == torch.float32 else _CONVOLUTIONS,
    INTERPRETED_PRODUCT,
)

_CHANNELS_LAST_CONVOLUTIONS = table(
    MNK,
    (64, 64, 128, 4, 4),
    (64, 64, 256, 4, 3),
    (64, 32, 128, 4, 4),
    (64, 64, 64, 4, 4),
    (128, 128, 64, 8, 3),
    (128, 256, 64, 8, 3),
    (128, 64, 32, 4, 4),
)
CHANNELS_LAST_CONV2D = Space(
    _convolution_sizes, lambda sizes, dtype: _CHANNELS_LAST_CONVOLUTIONS, INTERPRETED_PRODUCT
)

_COPIES = table(MN, (16, 128, 4, 1), (32, 64, 4, 1), (4, 512, 4, 1), (8, 512, 8, 1))
COPY = Space(row_sizes, lambda sizes, dtype: _COPIES, table(MN, (512, 512, 4, 1))[0])
