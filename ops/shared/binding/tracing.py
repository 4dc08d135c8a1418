"""Operators inside `torch.compile`.

The compiler traces an operator's checks, casts and autograd formula, and meets each part as one
opaque call. Eager calls never come here: a custom operator costs tens of microseconds.
"""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops.shared.binding import parts
from ops.shared.binding.assembly import assemble
from ops.shared.binding.catalog import written_names
from ops.shared.machine.hardware import on_its_device

# The strides of a result follow those of the arguments.
_TAGS = (torch.Tag.needs_exact_strides,)


@torch.compiler.allow_in_graph
def call(name: str, part_names: str, /, *args: Any, **kwargs: Any) -> Any:
    """The operator `name` on the opaque twins of its parts."""
    operator = assemble(name, part_names, _opaque)
    return operator(*map(_fixed, args), **{key: _fixed(value) for key, value in kwargs.items()})


def _fixed(value: Any) -> Any:
    """Numbers are constants of a graph. Sizes may vary."""
    if isinstance(value, (list, tuple, range)):
        return list(map(_fixed, value))
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value


def _opaque(part: str) -> parts.Part:
    writes = written_names(part.rpartition(".")[2])

    def run(*args: Any, **kwargs: Any) -> Tensor | tuple[Tensor, ...]:
        values = [*args, *kwargs.values()]
        given = [kwargs[name] if name in kwargs else args[place] for name, place in writes.items()]
        tensors: dict[str, list[Tensor]] = {"read": [], "written": []}

        def refer(tensor: Tensor) -> dict[str, int]:
            role = "written" if any(tensor is other for other in given) else "read"
            tensors[role].append(tensor)
            return {role: len(tensors[role]) - 1}

        values = [refer(value) if isinstance(value, Tensor) else value for value in values]
        recipe = json.dumps([part, values, list(kwargs)], default=float)
        if writes:
            return _run_writing(recipe, tensors["read"], tensors["written"])
        results = _run(recipe, tensors["read"])
        return results[0] if len(results) == 1 else tuple(results)

    return run


def _follow(recipe: str, dry: bool, **tensors: Sequence[Tensor]) -> list[Tensor]:
    def resolve(reference: dict[str, int]) -> Tensor:
        ((role, place),) = reference.items()
        return tensors[role][place]

    name, values, keywords = json.loads(recipe, object_hook=resolve)
    positional = len(values) - len(keywords)
    part = parts.dry(name) if dry else on_its_device(parts.load(name), tensors["read"][0])
    result = part(*values[:positional], **dict(zip(keywords, values[positional:], strict=True)))
    return list(result) if isinstance(result, tuple) else [result]


@torch.library.custom_op("dslbench::run", mutates_args=(), tags=_TAGS)
def _run(recipe: str, read: list[Tensor]) -> list[Tensor]:
    return _follow(recipe, dry=False, read=read)


@torch.library.custom_op("dslbench::run_writing", mutates_args=("written",), tags=_TAGS)
def _run_writing(recipe: str, read: list[Tensor], written: list[Tensor]) -> Tensor:
    """The compiler takes no list of results from an operator that writes."""
    return _follow(recipe, dry=False, read=read, written=written)[0]


_run.register_fake(lambda recipe, read: _follow(recipe, dry=True, read=read))
_run_writing.register_fake(
    lambda recipe, read, written: _follow(recipe, dry=True, read=read, written=written)[0]
)
