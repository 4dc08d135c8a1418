"""An operator from its parts, with the shared checks and casts around it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from ops.shared.binding import parts
from ops.shared.binding.autograd import Differentiable
from ops.shared.binding.catalog import backward_parts, module_of
from ops.shared.binding.options import Operator, limited
from ops.shared.binding.parts import Part
from ops.shared.contract import autocast
from ops.shared.machine import internals
from ops.shared.machine.hardware import on_its_device
from ops.shared.machine.toolchain import NEEDS_A_GPU, lacks_its_gpu, toolchain_of

_OR_INTERPRETED = ", or on the CPU if TRITON_INTERPRET=1 is set before they are imported"


@functools.cache
def assemble(name: str, part_names: str, load: Callable[[str], Part]) -> Operator:
    """An operator from the parts in `part_names`, between spaces, with its checks and casts."""
    shared = module_of(name)
    if hasattr(shared, "PARTS"):
        return composite(name, [assemble(part, part_names, load) for part in shared.PARTS])
    loaded = {part.rpartition(".")[2]: load(part) for part in (*part_names.split(), parts.REFUSAL)}
    formula = parts.formula_of(name) if loaded.keys() >= set(backward_parts(name)) else None
    signature = inspect.signature(shared.check)
    forward = Differentiable(name, signature, formula, loaded)
    first_parameter = next(iter(signature.parameters))
    toolchain = toolchain_of(part_names.split()[0])

    def on_device(*args: Any, **kwargs: Any) -> Tensor:
        first = args[0] if args else kwargs[first_parameter]
        if first.is_cpu and lacks_its_gpu(toolchain):
            raise NotImplementedError(NEEDS_A_GPU)
        if first.is_cuda or (
            first.is_cpu and (internals.interpreting() or internals.compiling.get())
        ):
            return on_its_device(forward, first)(*args, **kwargs)
        raise ValueError(
            f"{first_parameter} is on {first.device}, but kernels run on a CUDA device"
            + _OR_INTERPRETED * toolchain.runs_on_cpu
        )

    return checked(name, limited(name, on_device, parts.declared(name, part_names)))


def composite(name: str, made_of: Sequence[Operator]) -> Operator:
    return checked(name, functools.partial(module_of(name).forward, made_of))


def checked(name: str, function: Operator) -> Operator:
    shared = module_of(name)
    check, rule = shared.check, getattr(shared, "AUTOCAST", autocast.widest)
    check.__qualname__ = name  # Python's own error for a missing argument quotes this.
    names = tuple(inspect.signature(check).parameters)

    def after_casts(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return function(*args, **kwargs)

    def operator(*args: Any, **kwargs: Any) -> Any:
        if autocast.enabled():
            return autocast.call(after_casts, rule, names, args, kwargs)
        check(*args, **kwargs)
        return function(*args, **kwargs)

    return operator
