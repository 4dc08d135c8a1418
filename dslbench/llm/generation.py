"""Timed, greedy generation."""

import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import GenerationConfig

from dslbench import devices
from dslbench.errors import UsageError
from dslbench.llm.models import LanguageModel
from dslbench.results import Record


class Outcome(NamedTuple):
    seconds: float
    continuations: list[list[int]]


class Generator:
    """Continues a batch of prompts on whichever backend the model is on."""

    def __init__(
        self,
        loaded: LanguageModel,
        prompts: Sequence[str],
        max_new_tokens: int,
        stop_at_end_of_text: bool,
    ) -> None:
        self._loaded, self._prompts = loaded, prompts
        self._ids, self._mask = loaded.encode(prompts)
        _check_length(loaded.model.config, self._ids.shape[1] + max_new_tokens)
        ends = loaded.model.generation_config.eos_token_id if stop_at_end_of_text else None
        self._ends = [ends] if isinstance(ends, int) else ends or []
        self._config = GenerationConfig(
            max_new_tokens=max_new_tokens,
            do_sample=False,
            use_cache=True,
            eos_token_id=self._ends or None,
            pad_token_id=self._ends[0] if self._ends else 0,
        )

    def run(self) -> Outcome:
        model, device = self._loaded.model, self._ids.device.type
        # `generate` fills whatever is unset from the model's own settings: penalties, end tokens.
        own_config, model.generation_config = model.generation_config, self._config
        try:
            devices.synchronize(device)
            started = time.perf_counter()
            with torch.inference_mode():
                tokens = model.generate(self._ids, attention_mask=self._mask)
            devices.synchronize(device)
            seconds = time.perf_counter() - started
        finally:
            model.generation_config = own_config
        return Outcome(seconds, tokens[:, self._ids.shape[1] :].tolist())

    def summary(self, outcomes: Sequence[Outcome]) -> Record:
        """Token counts are for one sequence: the longest."""
        continuations = outcomes[-1].continuations
        times = [outcome.seconds for outcome in outcomes]
        return {
            "strings": list(
                map(self._loaded.complete, self._prompts, map(self._cut, continuations))
            ),
            "average_time": statistics.mean(times),
            "num_input_tokens": self._ids.shape[1],
            "num_output_tokens": len(continuations[0]),
            "num_tokens_per_second": len(continuations[0]) / statistics.mean(times),
            "samples": [[seconds] for seconds in times],
            "timer": devices.timer_name(self._ids.device.type),
        }

    def _cut(self, tokens: list[int]) -> list[int]:
        """A sequence that ends early is padded, and its end token need not be a special one."""
        ends = (place for place, token in enumerate(tokens) if token in self._ends)
        return tokens[: next(ends, None)]


def _check_length(config: object, length: int) -> None:
    """Rotary positions go on past the trained length, but a table of learned ones ends."""
    limit = getattr(config, "max_position_embeddings", length)
    if length > limit and not getattr(config, "rope_parameters", None):
        raise UsageError(f"the prompt and --max-new-tokens need {length} positions, of {limit}")
