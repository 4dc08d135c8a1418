"""Timed, greedy generation."""

import dataclasses
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import torch

import ops
from dslbench.errors import UsageError
from dslbench.experiments.generate import DECODER, Coverage, GenerateRecord
from dslbench.experiments.generate.logits import MOST_CACHED_STEPS
from dslbench.experiments.generate.loops import DecodeLoop, TransformersLoop
from dslbench.experiments.generate.models import LanguageModel
from dslbench.measure import ceilings, devices, streams
from dslbench.results.names import COMPILED
from modules.decoding.footprint import footprint

Loop = DecodeLoop | TransformersLoop

_PROFILED_TOKENS = 16


class Outcome(NamedTuple):
    seconds: float
    continuations: list[list[int]]
    prefill_seconds: float = 0
    peak_bytes: int = 0


class Generator:
    """Continues a batch of prompts."""

    def __init__(
        self,
        loaded: LanguageModel,
        prompts: Sequence[str],
        length: int,
        stop_at_end_of_text: bool,
        compile_mode: str = "default",
    ) -> None:
        self._loaded, self._prompts, self._new_tokens = loaded, prompts, length
        self._compile_mode = compile_mode
        self._ids, self._mask = loaded.encode(prompts)
        self._device = self._ids.device.type
        _check_length(loaded.model.config, self._ids.shape[1] + length)
        ends = loaded.model.generation_config.eos_token_id if stop_at_end_of_text else None
        self._ends = [ends] if isinstance(ends, int) else list(ends or [])

    @property
    def positions(self) -> int:
        """Of each row of the decode loop's cache."""
        return self._ids.shape[1] + max(self._new_tokens, MOST_CACHED_STEPS)

    def start_for(self, record: GenerateRecord) -> Loop:
        """Start the record's loop, and note how long that took and what it swapped."""
        started, loop = time.perf_counter(), self.start(record.loop, record.backend)
        # A rehearsal may have taken a part of the time.
        record.startup_seconds = (record.startup_seconds or 0) + time.perf_counter() - started
        record.revision = self._loaded.revision
        record.coverage = Coverage(**dataclasses.asdict(loop.coverage)) if loop.coverage else None
        return loop

    def start(self, loop: str, backend: str) -> Loop:
        """A loop that is ready to be timed.

        On a GPU that takes two tokens, which compile, tune and capture a prefill and a step.
        """
        if self._device != "cpu":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        ready: Loop
        if loop == DECODER:
            name, mode = (
                (ops.BASELINE, self._compile_mode) if backend == COMPILED else (backend, None)
            )
            ready = DecodeLoop(self._loaded.model, name, len(self._ids), self.positions, mode)
        else:
            ready = TransformersLoop(self._loaded.model, backend)
        self.warm_up(ready, 2)
        return ready

    def warm_up(self, loop: Loop, most_tokens: int) -> None:
        if self._device != "cpu":  # The interpreter gets no faster.
            self._timed(loop, min(most_tokens, self._new_tokens), ends=[])

    def run(self, loop: Loop) -> Outcome:
        """The peak counts from `start`, and is what PyTorch reserves: a graph's memory is in it."""
        outcome = self._timed(loop, self._new_tokens, self._ends)
        if self._device == "cpu":
            return outcome
        prefill = self._timed(loop, 1, ends=[]).seconds
        return Outcome(*outcome[:2], prefill, torch.cuda.max_memory_reserved())

    def share_on(self, backend: str) -> float | None:
        """Of the device time in transformers' loop, through the prefill and the first steps."""
        own = ops.get_backend(backend)
        operators = {name: streams.bracketed(one) for name, one in own.operators.items()}
        loop = TransformersLoop(self._loaded.model, ops.Backend(backend, "", own.tier, operators))
        length = min(self._new_tokens, _PROFILED_TOKENS)
        return streams.bracketed_share(lambda: loop.generate(self._ids, self._mask, length, []))

    def summarize(self, outcomes: Sequence[Outcome], record: GenerateRecord) -> None:
        """Token counts are for one sequence: the longest."""
        rows = outcomes[-1].continuations
        record.strings = list(map(self._loaded.complete, self._prompts, map(self._cut, rows)))
        record.samples = [[outcome.seconds] for outcome in outcomes]
        record.average_time = statistics.mean(outcome.seconds for outcome in outcomes)
        record.num_input_tokens, record.num_output_tokens = self._ids.shape[1], len(rows[0])
        record.num_tokens_per_second = record.num_output_tokens / record.average_time
        record.timer = devices.timer_name(self._device)
        if self._device == "cpu":
            return
        lengths = self._mask.sum(1).tolist()
        for name, size in footprint(self._loaded.model, lengths, record.num_output_tokens).items():
            setattr(record, name, size)
        record.prefill_seconds = statistics.median(outcome.prefill_seconds for outcome in outcomes)
        record.peak_bytes = max(outcome.peak_bytes for outcome in outcomes)
        decoding = statistics.median(run.seconds - run.prefill_seconds for run in outcomes)
        if record.num_output_tokens > 1 and decoding > 0:
            record.steps_per_second = (record.num_output_tokens - 1) / decoding
            if record.step_bytes:
                record.bytes_per_second = record.step_bytes * record.steps_per_second
                record.share_of_ceiling = record.bytes_per_second / ceilings.bandwidth()

    def _timed(self, loop: Loop, new_tokens: int, ends: list[int]) -> Outcome:
        devices.synchronize(self._device)
        started = time.perf_counter()
        tokens = loop.generate(self._ids, self._mask, new_tokens, ends)
        devices.synchronize(self._device)
        return Outcome(time.perf_counter() - started, tokens[:, self._ids.shape[1] :].tolist())

    def _cut(self, tokens: list[int]) -> list[int]:
        """A sequence that ends early is padded, and its end token need not be a special one."""
        ends = (place for place, token in enumerate(tokens) if token in self._ends)
        return tokens[: next(ends, None)]


def _check_length(config: object, length: int) -> None:
    """Rotary positions go on past the trained length, but a table of learned ones ends."""
    limit = getattr(config, "max_position_embeddings", length)
    if length > limit and not getattr(config, "rope_parameters", None):
        raise UsageError(f"the prompt and --max-new-tokens need {length} positions, of {limit}")
