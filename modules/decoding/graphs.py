"""CUDA graphs, which take the host out of a step."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """A function of one tensor. On a GPU, calls with the shape of the last one replay a graph."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self._function = function
        self._captured: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None

    def __call__(self, input: Tensor) -> Tensor:
        if not input.is_cuda:
            return self._function(input)
        with torch.cuda.device(input.device):
            if self._captured and self._captured[1].shape == input.shape:
                graph, slot, output = self._captured
                slot.copy_(input)
                graph.replay()
                return output.clone()
            self._captured = None
            # This call compiles and tunes, which a capture cannot. The capture then runs nothing.
            result = self._function(input)
            graph, slot = torch.cuda.CUDAGraph(), input.clone()
            with torch.cuda.graph(graph, stream=_capture_stream(input.device)):
                output = self._function(slot)
            self._captured = graph, slot, output
            return result


@functools.cache  # cuBLAS keeps a workspace for each stream that it has seen.
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
