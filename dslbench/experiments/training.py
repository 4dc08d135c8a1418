"""The `train` experiment: one GPT, trained dense and with each backend's sparse backward."""

import dataclasses
import functools
import hashlib
import json

import torch

from dslbench import backends, timing
from dslbench.cases import all_cases
from dslbench.checking import Checker
from dslbench.contest import failing_alone, long_turns
from dslbench.experiments import Job, labelled, lacking
from dslbench.options import TrainOptions
from dslbench.results import DENSE, Record
from dslbench.settings import Settings
from dslbench.training.corpus import Corpus, load_corpus
from dslbench.training.trainer import Trainer
from ops.shared.composites.chunk_sparse_linear import PARTS

LEAVES_TRACES = False

_ROUNDS = 10


def plan(settings: Settings) -> list[Job]:
    corpus = load_corpus(settings.train)
    vocabulary = max(settings.train.vocab_size, corpus.vocabulary)
    # All that must be alike for two records to share a table.
    recipe = dataclasses.asdict(settings.train) | {
        "text": corpus.text,
        "text_sha256": corpus.sha256,
        "tokenizer": corpus.tokenizer,
        "vocab_size": vocabulary,
    }
    del recipe["d_model"]
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
    identity = {
        "experiment": "train",
        "task": f"gpt-{recipe['sparse_layers']}-{digest[:8]}",
        "recipe": recipe,
        "dtype": settings.dtype or "float32",
        "seed": settings.seed,
    }
    modes = [labelled(name) for name in (DENSE, *backends.compared(settings.backends))]
    return [
        Job(
            f"d_model {width}",
            [identity | {"d_model": width} | mode for mode in modes],
            functools.partial(_measure, settings, corpus),
            cost=width**2,
            least_bytes=_least_bytes(settings.train, width, vocabulary),
        )
        for width in settings.train.d_model
    ]


def _least_bytes(options: TrainOptions, width: int, vocabulary: int) -> int:
    """One model's weights with their gradients and AdamW's two moments, or a step's logits."""
    parameters = options.layers * (4 + 2 * options.expansion) * width**2 + vocabulary * width
    return max(16 * parameters, 4 * options.batch * options.context * vocabulary)


def _measure(settings: Settings, corpus: Corpus, records: list[Record]) -> list[Record]:
    options, dtype = settings.train, getattr(torch, records[0]["dtype"])
    trainers = {}
    for record in records:
        with failing_alone(record):
            backend = None if record["backend"] == DENSE else record["backend"]
            if backend and (missing := lacking(backend, PARTS)):
                record.update(missing)
                continue
            trainer = Trainer(
                backend, record["d_model"], corpus, options, settings.device, dtype, settings.seed
            )
            _check(trainer, settings, dtype)
            trainer.train_until(options.warmup_steps)
            trainers[record["backend"]] = trainer
            record["status"] = "ok"

    timed = options.steps - options.warmup_steps
    rounds = min(_ROUNDS, timed)
    ends = [options.warmup_steps + timed * (turn + 1) // rounds for turn in range(rounds)]

    def train_a_round(backend: str) -> tuple[float, float]:
        """The seconds that a step took, and the validation loss afterwards."""
        trainer = trainers[backend]
        start = trainer.steps_taken
        end = next(end for end in ends if end > start)
        seconds = timing.wall_seconds(lambda: trainer.train_until(end), settings.device)
        return seconds / (end - start), trainer.validation_loss()

    for record, outcomes in long_turns(records, train_a_round, rounds):
        trainer = trainers[record["backend"]]
        with failing_alone(record):
            record.update(
                parameters=sum(parameter.numel() for parameter in trainer.model.parameters()),
                active_share=trainer.active_share(),
                samples=[[seconds] for seconds, _ in outcomes],
                training_loss=trainer.training_losses(),
                validation_steps=ends,
                validation_loss=[loss for _, loss in outcomes],
            )
    return records


def _check(trainer: Trainer, settings: Settings, dtype: torch.dtype) -> None:
    """Check the backward's operators at each size of sparse layer. That also tunes them."""
    tokens = settings.train.batch * settings.train.context
    for layer in {layer.weight.shape: layer for layer in trainer.sparse_layers}.values():
        chunks = trainer.active_count(layer), layer.chunk_size
        shape = tokens, layer.in_features, layer.out_features, *chunks
        for name in PARTS:
            if layer.sparse_dx or name != "sparse_bwd_dx":
                inputs = all_cases()[name].inputs(shape, dtype, settings.device, settings.seed)
                layer.backend.operators[name](*inputs)
                Checker(name, inputs).run(layer.backend.operators[name])
