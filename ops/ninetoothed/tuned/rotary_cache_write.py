"""Constant sizes spare the divisions that find a program's tiles."""

from torch import Tensor

from ops.ninetoothed.kernels.rotary_cache_write import application, arrangement
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def accepts(*_: Tensor) -> bool:
    return True


@autotune(spaces.CACHE_WRITE)
def launch(query: Tensor, *rest: Tensor, **config: int) -> None:
    run(arrangement, application, query, *rest, static={1, *query.shape[2:]}, **config)
