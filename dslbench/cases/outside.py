"""Bring the user's own backends and operators into this process."""

import contextlib
import dataclasses
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

import ops
from dslbench.cases import catalog
from dslbench.cases.case import Case, Shape
from dslbench.cases.operator import Operator
from dslbench.errors import UsageError, one_line
from dslbench.results.names import BACKWARD, DTYPES
from ops.shared.discovery import import_path
from ops.shared.machine.internals import prepare_triton

_LARGEST_QUICK_SIZE = 64


def bring(backend_paths: Sequence[str], operator_files: Sequence[str]) -> list[str]:
    """Return the names of the files' operators."""
    for path in backend_paths:
        try:
            ops.add_backend(path)
        except (OSError, ValueError) as error:
            raise UsageError(f"--add-backend: {error}") from error
    catalog.OUTSIDE.clear()
    names = []
    for place, file in enumerate(dict.fromkeys(operator_files)):
        for operator in _declared(Path(file), f"dslbench_operators_{place}"):
            if operator.name in catalog.all_cases():
                raise UsageError(f"{file}: there is an operator {operator.name} already; rename it")
            catalog.OUTSIDE.extend(_cases(operator))
            names.append(operator.name)
    return names


def _declared(path: Path, module_name: str) -> list[Operator]:
    if path.suffix != ".py" or not path.is_file():
        raise UsageError(f"--add-operator: {path} is no Python file")
    prepare_triton()
    if str(path.parent) not in sys.path:  # Last, so that it hides no package.
        sys.path.append(str(path.parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            module = import_path(module_name, path)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise UsageError(f"{path}{''.join(lines[-1:])}: {one_line(error)}") from error
    values = vars(module).values()
    listed = (one for value in values for one in (value if type(value) is list else [value]))
    if found := {id(one): one for one in listed if isinstance(one, Operator)}:
        return list(found.values())
    raise UsageError(f"{path} gives no name to a dslbench.Operator")


def _cases(operator: Operator) -> list[Case]:
    def arguments(*args: Any) -> tuple[Any, ...]:
        made = operator.inputs(*args)
        return tuple(made) if isinstance(made, (tuple, list)) else (made,)

    flops = operator.flops or (lambda *shape: 0)
    quick = operator.quick or [min(size, _LARGEST_QUICK_SIZE) for size in operator.shape]
    forward = _OutsideCase(
        operator.name,
        arguments,
        axes=" ".join(operator.axes),
        flops=flops,
        full=tuple(operator.shape),
        quick=tuple(quick),
        sweep=tuple(map(tuple, operator.sweep)),
        constant=tuple(operator.constant),
        options=operator.options,
        dtype=operator.dtype,
        core=False,
        stacked_roundings=tuple(getattr(torch, d) for d in DTYPES if operator.stacked_roundings),
        reference=operator.reference,
        candidates=operator.candidates,
    )
    # As for a product, which is where FLOPs decide.
    backward = dataclasses.replace(forward, direction=BACKWARD, flops=lambda *s: 2 * flops(*s))
    return [forward, backward] if operator.backward else [forward]


class _OutsideCase(Case):
    def inputs(self, shape: Shape, dtype: torch.dtype, device: str, seed: int = 0) -> tuple:
        """So that a plain `torch.randint` is seeded too, and lands on the device."""
        torch.manual_seed(seed + 1)  # Apart from the maker's own stream.
        with torch.device(device):
            return super().inputs(shape, dtype, device, seed)

    def task(self, shape: Shape) -> str:
        """By its sizes, since its inputs may not be made of stand-ins."""
        return f"{self.name}({shape})"
