"""Watch what a call asks of PyTorch: guard what it allocates, and note its arithmetic."""

import importlib.util
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from dslbench.measure.workspace import BESIDE_OUTPUT, Guarded, bytes_of
from ops.shared.machine.internals import UNFILLED, AfterEachOperator

_FILLED = {f"{a}{b}" for b in ("full", "ones", "zeros") for a in ("", "new_")} | {"clone"}
_FILLED |= {"full_like", "ones_like", "zeros_like"}
_COPIES = {"copy_", "_to_copy"}
_NO_ARITHMETIC = {"_unsafe_view", "fill_", "lift_fresh_copy", "scalar_tensor", "set_", "zero_"}


def _folder(package: str) -> str:
    """Without importing it: `modules` brings in transformers, which takes a process seconds."""
    spec = importlib.util.find_spec(package)
    return f"{Path(str(spec and spec.origin)).parent}/"


_TORCH, _TRITON, _SHARED, _MODULES = map(_folder, ("torch", "triton", "ops.shared", "modules"))


class Observer(AfterEachOperator):
    def __init__(self) -> None:
        super().__init__()
        self.arithmetic: set[str] = set()
        """PyTorch's operators that the backend's own code called."""
        self._allocations: list[Guarded] = []

    def require_intact(self) -> None:
        for allocation in self._allocations:
            allocation.require_intact("its output, or of a buffer of its own")

    def seen(self, operator: Any, args: tuple[Any, ...], result: Any) -> Any:
        first = result[0] if isinstance(result, tuple | list) and result else result
        if type(first) is not Tensor or first.is_meta:  # A number, or a compiler's stand-in.
            return result
        name = operator.overloadpacket.__name__
        if name in UNFILLED | _FILLED:
            return self._guarded(result, filled=name in _FILLED)
        moved = name in _COPIES and {x.dtype for x in args if isinstance(x, Tensor)} == {
            first.dtype
        }
        viewed = operator.is_view or torch.Tag.inplace_view in operator.tags
        if operator.namespace == "aten" and not (moved or viewed or name in _NO_ARITHMETIC):
            self.arithmetic |= {name} if _by_the_backend(sys._getframe(1)) else set()
        return result

    def _guarded(self, tensor: Tensor, filled: bool) -> Tensor:
        if not tensor.numel() or tensor.layout != torch.strided or tensor.is_pinned():
            return tensor
        self._allocations.append(allocation := Guarded(tensor, BESIDE_OUTPUT))
        guarded = allocation.laid_out_as(tensor)
        if filled:
            allocation.bytes.copy_(bytes_of(tensor))
        elif guarded.is_floating_point():  # So that an element which no kernel writes shows.
            guarded.fill_(torch.nan)
        return guarded


def _by_the_backend(frame: FrameType | None) -> bool:
    """Whether the nearest caller is neither Triton nor the part that all backends share."""
    while frame and frame.f_code.co_filename.startswith((_TORCH, f"{_SHARED}machine/")):
        if frame.f_code.co_name != "__torch_dispatch__" and _SHARED in frame.f_code.co_filename:
            return False
        frame = frame.f_back
    file = frame.f_code.co_filename if frame else ""
    # Binding calls a backend's function, which may itself be one of PyTorch's.
    return file.startswith(f"{_SHARED}binding/") or not file.startswith(
        (_TRITON, _SHARED, _MODULES)
    )
