"""One model in training. Its weights, batches, dropout and chunks depend on the seed alone."""

import random
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from dslbench.experiments.train import TrainOptions, TrainRecord
from dslbench.experiments.train.corpus import Corpus
from dslbench.experiments.train.gpt import GPT, Block
from dslbench.measure.accuracy import CheckError
from dslbench.results.names import DENSE
from modules import ChunkSparseLinear
from ops.shared.contract.indices import count_chunks


class Trainer:
    def __init__(
        self, record: TrainRecord, corpus: Corpus, options: TrainOptions, device: str
    ) -> None:
        """A 16-bit dtype means mixed precision."""
        seed, dtype = record.seed, getattr(torch, record.dtype)
        self._options = options
        torch.manual_seed(seed)
        with torch.device(device):
            self.model = GPT(record.d_model, max(options.vocab_size, corpus.vocabulary), options)
        self.sparse_layers = [] if record.backend == DENSE else [*self._make_sparse(record.backend)]
        weights = self.model.parameters()
        self._optimizer = torch.optim.AdamW(weights, options.learning_rate, fused=True)
        kind = torch.device(device).type
        self._autocast = torch.autocast(kind, dtype, enabled=dtype != torch.float32)
        self._scaler = torch.GradScaler(kind, enabled=dtype == torch.float16)

        self._chunk_draws = random.Random(f"chunks {seed}")
        self._dropout_draws = random.Random(f"dropout {seed}")
        self._windows, held_out = (
            torch.from_numpy(tokens).to(device).unfold(0, options.context + 1, 1)
            for tokens in (corpus.training, corpus.validation)
        )
        size, generator = (options.steps, options.batch), torch.Generator().manual_seed(seed)
        self._batches = torch.randint(len(self._windows), size, generator=generator).to(device)
        count = options.validation_batches * options.batch
        evenly = torch.arange(count, device=device) * len(held_out) // count
        self._validation = held_out[evenly].split(options.batch)
        self._losses: list[Tensor] = []

    @property
    def steps_taken(self) -> int:
        return len(self._losses)

    def train_until(self, step: int) -> None:
        # Trainers take turns, and PyTorch has one generator for all their dropout.
        torch.manual_seed(self._dropout_draws.getrandbits(63))
        self.model.train()
        for starts in self._batches[self.steps_taken : step]:
            for layer in self.sparse_layers:
                count = active_count(self._options, layer.out_features)
                layer.active_chunks = self._chunk_draws.sample(range(layer.num_chunks), count)
            with self._autocast:
                loss = self.model.loss(self._windows[starts])
            self._scaler.scale(loss).backward()
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._optimizer.zero_grad()
            self._losses.append(loss.detach())

    def training_losses(self) -> list[float]:
        return _finite(torch.stack(self._losses))

    @torch.no_grad()
    def validation_loss(self) -> float:
        self.model.eval()
        with self._autocast:
            losses = torch.stack([self.model.loss(windows) for windows in self._validation])
        return _finite(losses.mean(0, keepdim=True))[0]

    def active_share(self) -> float:
        """Of the sparse layers' chunks, after rounding each layer's to a whole number."""
        chunks = sum(layer.num_chunks for layer in self.sparse_layers)
        active = sum(active_count(self._options, one.out_features) for one in self.sparse_layers)
        return active / chunks if chunks else 1.0

    def _make_sparse(self, backend: str) -> Iterator[ChunkSparseLinear]:
        options = self._options
        how: dict[str, Any] = {"chunk_size": options.chunk_size, "sparse_dx": options.sparse_dx}
        for block in self.model.blocks:
            for name in sparse_names(options):
                layer = ChunkSparseLinear.from_linear(getattr(block, name), backend=backend, **how)
                setattr(block, name, layer)
                yield layer


def sparse_names(options: TrainOptions) -> tuple[str, ...]:
    """Of a block's layers."""
    return Block.LINEAR_LAYERS if options.sparse_layers == "all" else ("down",)


def active_count(options: TrainOptions, outputs: int) -> int:
    """Of the chunks of a layer with so many outputs."""
    return max(round(options.active_share * count_chunks(outputs, options.chunk_size)), 1)


def _finite(losses: Tensor) -> list[float]:
    if not losses.isfinite().all():
        raise CheckError("training diverged: the loss is not finite")
    return [round(loss, 5) for loss in losses.tolist()]
