"""CUDA graphs, which take the host out of a step."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ops.shared.machine.hardware import capability
from ops.shared.machine.internals import dependent_launches
from ops.shared.machine.precision import tf32_allowed


class Replayed:
    """A function of one tensor. On a GPU, a call like the last one replays a graph.

    With `overlap`, a kernel that Triton has compiled starts before the one before it has ended.
    """

    def __init__(self, function: Callable[[Tensor], Tensor], overlap: bool = False) -> None:
        self._function, self._overlap = function, overlap
        self._captured: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None
        self._conditions: tuple[object, ...] = ()

    def __call__(self, input: Tensor) -> Tensor:
        if not input.is_cuda:
            return self._function(input)
        with torch.cuda.device(input.device):
            autocast = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda")
            conditions = input.shape, autocast, tf32_allowed()
            if self._captured and self._conditions == conditions:
                graph, slot, output = self._captured
                slot.copy_(input)
                graph.replay()
                return output.clone()
            self._captured = None
            with dependent_launches(self._overlap and capability(input.device) >= (9, 0)):
                # This call compiles and tunes, which a capture cannot. The capture runs nothing.
                result = self._function(input)
                graph, slot = torch.cuda.CUDAGraph(), input.clone()
                with torch.cuda.graph(graph, stream=_capture_stream(input.device)):
                    output = self._function(slot)
            self._captured, self._conditions = (graph, slot, output), conditions
            return result


@functools.cache  # cuBLAS keeps a workspace for each stream that it has seen.
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
