"""How far an output is from its reference, and how far it may be."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from dslbench.results.records import Errors
from ops.shared.machine.precision import tf32_allowed

# Elements at a time. The temporaries for a gradient of several GB would not fit on a GPU.
_PIECE = 2**26


class CheckError(Exception):
    """A backend's result is wrong."""


class InPieces(NamedTuple):
    """A reference that is too large to hold. `piece` computes it at an index of its first axis."""

    shape: torch.Size
    device: torch.device
    piece: Callable[[int], Tensor]


Reference = Tensor | InPieces


@dataclass(frozen=True)
class Error:
    """Of `|output - reference| / max(|reference|, rms(reference))` over all elements."""

    max: float
    rms: float
    worst: str = ""

    def within(self, limits: Errors) -> bool:
        return self.max <= limits.max and self.rms <= limits.rms

    def require(self, limits: Errors) -> None:
        if math.isinf(self.max):
            raise CheckError(f"error is inf, as of a NaN or an overflow; worst is {self.worst}")
        if not self.within(limits):
            raise CheckError(
                f"error is {self.max:.2g} at most and {self.rms:.2g} in RMS, against limits of "
                f"{limits.max:.2g} and {limits.rms:.2g}; worst is {self.worst}"
            )


def reference_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float32 else torch.float32


def limits_for(dtype: torch.dtype, pytorch: Error | None = None) -> Errors:
    """Give PyTorch's own error where several roundings stack up: twice that is then allowed."""
    exact = dtype == torch.float32 and not tf32_allowed()
    largest, rms = (2e-4, 2e-5) if exact else (2e-2, 4e-3)
    if pytorch is None or not math.isfinite(pytorch.max):
        return Errors(max=largest, rms=rms)
    return Errors(max=max(largest, 2 * pytorch.max), rms=max(rms, 2 * pytorch.rms))


def worst_error(results: Sequence[Tensor], references: Sequence[Reference]) -> Error:
    """The worst of each kind."""
    if len(results) != len(references):
        raise CheckError(f"there are {len(results)} results, not {len(references)}")
    errors = list(map(measure_error, results, references))
    worst = max(errors, key=lambda error: error.max)
    return Error(worst.max, max(error.rms for error in errors), worst.worst)


def measure_error(output: Tensor, reference: Reference) -> Error:
    """An infinity or NaN that only one of the two has counts as an infinite error."""
    if output.shape != reference.shape:
        raise CheckError(f"output has shape {tuple(output.shape)}, not {tuple(reference.shape)}")
    if not output.numel():
        return Error(0.0, 0.0)
    if isinstance(reference, Tensor) and not reference.is_floating_point():  # It must be exact.
        wrong = int((output != reference).sum())
        size = math.inf if wrong else 0
        return Error(size, size, f"one of {wrong} unequal elements")
    root, pieces = math.sqrt(output.numel()), _pieces(output, reference)
    floor = math.hypot(*(_norm(wide.where(_fits(wide, own), 0)) for own, wide in pieces)) / root

    largest, place, start, norm, values = -1.0, 0, 0, 0.0, ""
    for own, wide in _pieces(output, reference):
        errors = _errors(own, wide, floor)
        norm = math.hypot(norm, _norm(errors))
        if (here := errors.max().item()) > largest:
            largest, place = here, start + (at := int(errors.argmax()))
            values = f"{own[at].item():.6g} for {wide[at].item():.6g}"
        start += len(own)
    index = tuple(map(int, torch.unravel_index(torch.tensor(place), output.shape)))
    return Error(largest, norm / root, f"element {index}: {values}")


def _pieces(output: Tensor, reference: Reference) -> Iterator[tuple[Tensor, Tensor]]:
    if isinstance(reference, InPieces):
        for index, own in enumerate(output):
            yield from _pieces(own, reference.piece(index))
    else:
        yield from zip(*(x.reshape(-1).split(_PIECE) for x in (output, reference)), strict=True)


def _fits(reference: Tensor, output: Tensor) -> Tensor:
    """What overflows the output's dtype is infinite there."""
    return reference.to(output.dtype).isfinite()


def _errors(output: Tensor, reference: Tensor, floor: float) -> Tensor:
    finite = _fits(reference, output)
    expected = reference.where(finite, 0)
    errors = (output.to(reference.dtype) - expected).abs() / expected.abs().clamp(min=floor)
    agrees = (output == reference) | (output.isnan() & reference.isnan())
    agrees |= ~finite & (output == reference.to(output.dtype))
    return errors.where(finite, math.inf).nan_to_num(math.inf, math.inf).masked_fill(agrees, 0)


def _norm(tensor: Tensor) -> float:
    return torch.linalg.vector_norm(tensor, dtype=torch.float64).item()
