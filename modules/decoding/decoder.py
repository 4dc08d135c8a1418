"""The decode loop's public face: argument checks, the graphs, and greedy generation."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from modules.backends import as_backend
from modules.decoding.changes import Watch, first_change, snapshot
from modules.decoding.graphs import Replayed
from modules.decoding.network import Network
from modules.decoding.plan import read, rotary_tables
from modules.decoding.support import coverage, missing_operators, obstacle
from ops import Backend
from ops.shared.contract.arguments import check_count, check_shape, check_tensor
from ops.shared.contract.indices import INDEX_DTYPES, require_inside

# PyTorch's attention would pad its mask for a capacity that is not aligned.
_CAPACITY_STEP = 16
# The others capture graphs of their own.
_COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")


@contextlib.contextmanager
def _ordinary_tensors() -> Iterator[None]:
    """No gradients. Nor inference tensors: weights that were fused as such could never train."""
    with torch.inference_mode(False), torch.no_grad():
        yield


class Decoder:
    """Runs a transformers model token by token on `backend`, over a preallocated KV cache.

    It holds `batch_size` sequences of up to `max_length` positions, padding included. On a GPU its
    steps are CUDA graphs. It shares the model's weights, and the model works as before. With a
    `compile_mode`, a step's layers go through `torch.compile` first.
    """

    @_ordinary_tensors()
    def __init__(
        self,
        model: nn.Module,
        backend: str | Backend,
        *,
        batch_size: int,
        max_length: int,
        compile_mode: str | None = None,
    ) -> None:
        backend = as_backend(backend)
        check_count("batch_size", batch_size)
        check_count("max_length", max_length)
        if compile_mode not in (None, *_COMPILE_MODES):
            raise ValueError(f"compile_mode must be one of {_COMPILE_MODES}, not {compile_mode!r}")
        if reason := obstacle(model, max_length):
            raise ValueError(f"the decode loop cannot run this model: {reason}")
        if missing := missing_operators(model, backend):
            raise ValueError(f"the {backend.name} backend has no {' or '.join(missing)}")
        self.batch_size, self.max_length = batch_size, max_length
        self.coverage = coverage(model, backend)
        self._model: Any = model
        capacity = math.ceil(max_length / _CAPACITY_STEP) * _CAPACITY_STEP
        plan = read(model)
        self._tables = rotary_tables(model, plan, max_length)
        self._network = Network(plan, self._tables, backend, batch_size, capacity, compile_mode)
        self._prefill, self._step = Replayed(self._network), Replayed(self._network, overlap=True)
        self._snapshot, self._vocabulary = snapshot(plan), len(plan.embedding)
        self._plan, self._watch = plan, Watch(model)
        self._length = 0

    @_ordinary_tensors()
    def prefill(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """Start anew from [B, S] prompts, padded on the left. Return the next token's logits."""
        self._check_prompts(input_ids, attention_mask)
        self._network.cache.zero_()  # PyTorch reads all of it, and would meet an old NaN.
        self._network.ends.zero_()
        self._network.starts[:] = 0 if attention_mask is None else (attention_mask == 0).sum(1)
        self._length = 0
        logits = self._prefill(input_ids.long())
        self._check_model()  # While the GPU works.
        self._length = input_ids.shape[1]
        return logits

    @_ordinary_tensors()
    def step(self, tokens: Tensor) -> Tensor:
        """Append [B] tokens, and return the next token's logits. It never waits for the GPU."""
        check_tensor("tokens", tokens, like=self._network.ends, dtypes=INDEX_DTYPES)
        check_shape("tokens", tokens, (self.batch_size,))
        if not self._length:
            raise RuntimeError("step needs a prefill before it")
        self._require_room(self._length + 1)
        require_inside("tokens", tokens, self._vocabulary)
        self._length += 1
        return self._step(tokens.long()[:, None])

    def generate(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        max_new_tokens: int,
        eos_token_id: int | Sequence[int] | None = None,
    ) -> Tensor:
        """The prompts with their greedy continuations.

        It stops once every row has met an end token. A row that ends sooner repeats the first one.
        """
        check_count("max_new_tokens", max_new_tokens)
        check_tensor("input_ids", input_ids, ndim=[2], dtypes=INDEX_DTYPES)
        self._require_room(input_ids.shape[1] + max_new_tokens)
        ends = input_ids.new_tensor(() if eos_token_id is None else eos_token_id).flatten()
        ended = input_ids.new_zeros(len(input_ids), dtype=torch.bool)
        tokens = [self.prefill(input_ids, attention_mask).argmax(-1)]
        while len(tokens) < max_new_tokens:
            if len(ends):
                ended |= torch.isin(tokens[-1], ends)
                if ended.all():
                    break
            chosen = self.step(tokens[-1]).argmax(-1)
            tokens.append(torch.where(ended, ends[0], chosen) if len(ends) else chosen)
        return torch.cat([input_ids, torch.stack(tokens, dim=1)], dim=1)

    def _require_room(self, length: int) -> None:
        if length > self.max_length:
            raise ValueError(f"{length} positions do not fit a max_length of {self.max_length}")

    def _check_model(self) -> None:
        if not self._watch.quiet():
            if reason := obstacle(self._model, self.max_length):
                raise RuntimeError(f"the decode loop can no longer run this model: {reason}")
            if (now := snapshot(read(self._model))) != self._snapshot:
                what = ".".join(first_change(self._snapshot, now))
                raise RuntimeError(f"the model's {what} was changed or moved; build a new Decoder")
            self._watch = Watch(self._model)
        tables = rotary_tables(self._model, self._plan, self.max_length)
        if not all(torch.equal(table, self._tables[kind]) for kind, table in tables.items()):
            raise RuntimeError("the model's rotary embedding was changed; build a new Decoder")

    def _check_prompts(self, input_ids: Tensor, attention_mask: Tensor | None) -> None:
        like = self._network.ends
        check_tensor("input_ids", input_ids, ndim=[2], like=like, dtypes=INDEX_DTYPES)
        check_shape("input_ids", input_ids, (self.batch_size, max(input_ids.shape[1], 1)))
        self._require_room(input_ids.shape[1])
        if ((input_ids < 0) | (input_ids >= self._vocabulary)).any():
            raise IndexError(f"input_ids must be at least 0 and below {self._vocabulary}")
        if attention_mask is not None:
            dtypes = (*INDEX_DTYPES, torch.bool)
            check_tensor("attention_mask", attention_mask, like=like, dtypes=dtypes)
            check_shape("attention_mask", attention_mask, input_ids.shape)
            present = attention_mask != 0
            if (present[:, :-1] > present[:, 1:]).any() or not present[:, -1].all():
                raise ValueError("attention_mask must pad on the left only, and leave no row empty")
