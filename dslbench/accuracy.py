"""How far an output is from its reference, and how far it may be."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ops.shared.precision import tf32_allowed


class CheckError(Exception):
    """A backend's result is wrong."""


class Limits(NamedTuple):
    max: float
    rms: float


@dataclass(frozen=True)
class Error:
    """Of `|output - reference| / max(|reference|, rms(reference))` over all elements."""

    max: float
    rms: float
    worst: str = ""

    def require(self, limits: Limits) -> None:
        if not (self.max <= limits.max and self.rms <= limits.rms):
            raise CheckError(
                f"error is {self.max:.2g} at most and {self.rms:.2g} in RMS, against limits of "
                f"{limits.max:.2g} and {limits.rms:.2g}; worst is {self.worst}"
            )


def reference_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float32 else torch.float32


def limits_for(dtype: torch.dtype, pytorch: Error | None = None) -> Limits:
    """Give PyTorch's own error where several roundings stack up: twice that is then allowed."""
    exact = dtype == torch.float32 and not tf32_allowed()
    limits = Limits(2e-4, 2e-5) if exact else Limits(2e-2, 4e-3)
    if pytorch is None or not math.isfinite(pytorch.max):
        return limits
    return Limits(max(limits.max, 2 * pytorch.max), max(limits.rms, 2 * pytorch.rms))


def measure_error(output: Tensor, reference: Tensor) -> Error:
    """An infinity or NaN that only one of the two has counts as an infinite error."""
    if output.shape != reference.shape:
        raise CheckError(f"output has shape {tuple(output.shape)}, not {tuple(reference.shape)}")
    if not output.numel():
        return Error(0.0, 0.0)
    rounded = reference.to(output.dtype)  # What overflows the output's dtype is infinite there.
    finite = rounded.isfinite()
    expected = reference.where(finite, 0)
    scale = expected.abs().clamp(min=_rms(expected))
    errors = (output.to(reference.dtype) - expected).abs() / scale
    agrees = (
        (output == reference)
        | (~finite & (output == rounded))
        | (output.isnan() & reference.isnan())
    )
    errors = errors.where(finite, math.inf).nan_to_num(math.inf, math.inf).masked_fill(agrees, 0)
    index = tuple(int(place) for place in torch.unravel_index(errors.argmax(), errors.shape))
    worst = f"element {index}: {output[index].item():.6g} for {reference[index].item():.6g}"
    return Error(errors[index].item(), _rms(errors), worst)


def _rms(tensor: Tensor) -> float:
    return torch.linalg.vector_norm(tensor, dtype=torch.float64).item() / math.sqrt(tensor.numel())
