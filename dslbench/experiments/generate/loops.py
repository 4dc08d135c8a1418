"""The two ways to generate: the decode loop of `modules`, and transformers' own."""

import sys
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

import modules
from dslbench.errors import UsageError
from dslbench.experiments.generate import DECODER, TRANSFORMERS, Agreement
from dslbench.experiments.generate.logits import LogitCheck
from dslbench.experiments.generate.models import check_model, skeleton
from dslbench.results.names import STOCK
from modules.decoding.support import missing_operators, obstacle
from ops import BASELINE, Backend, get_backend


def choose_loop(model: Any, asked: str | None, backend: str = BASELINE, length: int = 1) -> str:
    """Unless a loop is asked for, the decode loop for every model and backend that it can run."""
    if asked == DECODER and (reason := obstacle(model, length)):
        raise UsageError(f"--loop {DECODER} cannot run this model: {reason}")
    if not asked and (reason := decoder_refusal(model, backend, length)):
        print(f"Using transformers' loop: the decode loop cannot, as {reason}", file=sys.stderr)
        return TRANSFORMERS
    return asked or DECODER


def decoder_refusal(model: Any, backend: str, length: int) -> str | None:
    if reason := obstacle(model, length):
        return reason
    missing = missing_operators(model, get_backend(backend))
    return f"{backend} has no {' or '.join(missing)}" if missing else None


def refuse_early(model: str, loop: str | None) -> None:
    """A model that will not load, or a loop that cannot run it, before its weights are read."""
    if loop:
        choose_loop(skeleton(model), loop)
    check_model(model)


class DecodeLoop:
    def __init__(self, model: Any, backend: str, batch: int, length: int, mode: str | None) -> None:
        self._decoder = modules.Decoder(
            model, backend, batch_size=batch, max_length=length, compile_mode=mode
        )
        self.coverage: modules.Coverage | None = self._decoder.coverage

    def generate(self, ids: Tensor, mask: Tensor, length: int, ends: list[int]) -> Tensor:
        return self._decoder.generate(ids, mask, max_new_tokens=length, eos_token_id=ends)

    def check(self, check: LogitCheck) -> Agreement:
        return check.run_decoder(self._decoder)


class TransformersLoop:
    """It switches the model to `backend`, so only the newest one is of any use."""

    def __init__(self, model: Any, backend: str | Backend) -> None:
        self._model = model
        modules.restore(model)
        self.coverage = None if backend == STOCK else modules.set_backend(model, backend)

    def generate(self, ids: Tensor, mask: Tensor, length: int, ends: list[int]) -> Tensor:
        stop = {"eos_token_id": ends or None, "pad_token_id": ends[0] if ends else 0}
        greedy = GenerationConfig(max_new_tokens=length, do_sample=False, use_cache=True, **stop)
        # `generate` fills whatever is unset from the model's own settings: penalties, end tokens.
        own, self._model.generation_config = self._model.generation_config, greedy
        try:
            with torch.inference_mode():
                return self._model.generate(ids, attention_mask=mask)
        finally:
            self._model.generation_config = own

    def check(self, check: LogitCheck) -> Agreement:
        return check.run(self._model)
