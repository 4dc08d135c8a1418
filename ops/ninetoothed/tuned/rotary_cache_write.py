"""Constant sizes spare the divisions that find a program's tiles."""

from torch import Tensor

from ops.ninetoothed.kernels import rotary_cache_write
from ops.shared import spaces
from ops.shared.tuning import autotune


def accepts(*_: Tensor) -> bool:
    return True


@autotune(spaces.CACHE_WRITE)
def launch(query: Tensor, *rest: Tensor, **config: int) -> None:
    rotary_cache_write.launch(query, *rest, static={1, *query.shape[2:]}, **config)
