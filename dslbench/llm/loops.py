"""The two ways to generate: the decode loop of `modules`, and transformers' own."""

import sys
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

import modules
from dslbench.errors import UsageError
from dslbench.experiments import lacking
from dslbench.llm.logits import LogitCheck
from dslbench.results import DECODER, STOCK, TRANSFORMERS, Record
from modules.decoding.support import OPERATORS, obstacle
from ops import BASELINE


def choose_loop(model: Any, asked: str | None, backend: str = BASELINE) -> str:
    """Unless a loop is asked for, the decode loop for every model and backend that it can run."""
    reason = obstacle(model)
    if asked == DECODER and reason:
        raise UsageError(f"--loop {DECODER} cannot run this model: {reason}")
    if not asked and (reason := reason or (lacking(backend, OPERATORS) or {}).get("reason")):
        print(f"Using transformers' loop: the decode loop cannot, as {reason}", file=sys.stderr)
        return TRANSFORMERS
    return asked or DECODER


class DecodeLoop:
    def __init__(self, model: Any, backend: str, batch_size: int, max_length: int) -> None:
        self._decoder = modules.Decoder(
            model, backend, batch_size=batch_size, max_length=max_length
        )
        self.coverage: modules.Coverage | None = self._decoder.coverage

    def generate(self, ids: Tensor, mask: Tensor, new_tokens: int, ends: list[int]) -> Tensor:
        return self._decoder.generate(ids, mask, max_new_tokens=new_tokens, eos_token_id=ends)

    def check(self, check: LogitCheck) -> Record:
        return check.run_decoder(self._decoder)


class TransformersLoop:
    """It switches the model to `backend`, so only the newest one is of any use."""

    def __init__(self, model: Any, backend: str) -> None:
        self._model = model
        modules.restore(model)
        self.coverage = None if backend == STOCK else modules.set_backend(model, backend)

    def generate(self, ids: Tensor, mask: Tensor, new_tokens: int, ends: list[int]) -> Tensor:
        greedy = GenerationConfig(
            max_new_tokens=new_tokens,
            do_sample=False,
            use_cache=True,
            eos_token_id=ends or None,
            pad_token_id=ends[0] if ends else 0,
        )
        # `generate` fills whatever is unset from the model's own settings: penalties, end tokens.
        own, self._model.generation_config = self._model.generation_config, greedy
        try:
            with torch.inference_mode():
                return self._model.generate(ids, attention_mask=mask)
        finally:
            self._model.generation_config = own

    def check(self, check: LogitCheck) -> Record:
        return check.run(self._model)
