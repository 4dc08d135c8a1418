"""Train each mode in turns."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator

import torch

from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named
from dslbench.experiments.train import Recipe, TrainOptions, TrainRecord
from dslbench.experiments.train.corpus import Corpus, load_corpus
from dslbench.experiments.train.gpt import Block
from dslbench.experiments.train.trainer import Trainer, active_count, sparse_names
from dslbench.measure import backends, rehearsals, timer
from dslbench.measure.checker import Checker
from dslbench.measure.contest import long_turns
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.lineup import call_once
from dslbench.measure.settings import Settings
from dslbench.results.names import DENSE, OK
from ops.shared.composites.chunk_sparse_linear import PARTS

_DTYPE = "float32"
_ROUNDS = 10


def plan(settings: Settings, options: TrainOptions) -> list[Job]:
    corpus = load_corpus(options)
    vocabulary = max(options.vocab_size, corpus.vocabulary)
    recipe = dataclasses.asdict(options) | {
        "text": corpus.text,
        "text_sha256": corpus.sha256,
        "tokenizer": corpus.tokenizer,
        "vocab_size": vocabulary,
    }
    del recipe["d_model"]
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
    record = functools.partial(
        TrainRecord,
        task=f"gpt-{options.sparse_layers}-{digest[:8]}",
        recipe=Recipe.model_validate(recipe),
        dtype=(dtype := settings.dtype or _DTYPE),
        seed=settings.seed,
    )
    modes = DENSE, *backends.compared(settings.backends)
    return [
        Job(
            f"d_model {width}",
            [backends.entry(record(d_model=width), mode) for mode in modes],
            functools.partial(_measure, settings, options, corpus),
            cost=width**2,
            least_bytes=_least_bytes(options, width, vocabulary, len(modes)),
            operators=_operators(options),
            rehearsal=rehearsals.of_cases(_calls(options, width), dtype, settings.device),
        )
        for width in options.d_model
    ]


def _operators(options: TrainOptions) -> list[str]:
    return [name for name in PARTS if options.sparse_dx or name != "sparse_bwd_dx"]


def _calls(options: TrainOptions, width: int) -> list[tuple[Case, Shape]]:
    """Those of the sparse backward, at each size of layer."""
    with torch.device("meta"):
        block = Block(width, options)
    sizes = {getattr(block, name).weight.shape: None for name in sparse_names(options)}
    rows, chunk = options.batch * options.context, options.chunk_size
    return [
        (case_named(name), (rows, inputs, outputs, active_count(options, outputs), chunk))
        for outputs, inputs in sizes
        for name in _operators(options)
    ]


def _least_bytes(options: TrainOptions, width: int, vocabulary: int, models: int) -> int:
    """Every model's weights and AdamW's two moments, and one step's gradients and logits."""
    parameters = options.layers * (4 + 2 * options.expansion) * width**2 + vocabulary * width
    return (12 * models + 4) * parameters + 4 * options.batch * options.context * vocabulary


def _measure(
    settings: Settings, options: TrainOptions, corpus: Corpus, records: list[TrainRecord]
) -> None:
    trainers = {}
    for record in records:
        with failing_alone(record):
            if record.backend != DENSE:
                _check(record, settings, options)
            trainer = Trainer(record, corpus, options, settings.device)
            trainer.train_until(options.warmup_steps)
            trainers[record.backend], record.status = trainer, OK

    timed = options.steps - options.warmup_steps
    rounds = min(_ROUNDS, timed)
    ends = [options.warmup_steps + timed * (turn + 1) // rounds for turn in range(rounds)]

    def train_a_round(record: TrainRecord) -> tuple[float, float]:
        """The seconds that a step took, and the validation loss afterwards."""
        trainer = trainers[record.backend]
        start = trainer.steps_taken
        end = next(end for end in ends if end > start)
        seconds = timer.wall_seconds(lambda: trainer.train_until(end), settings.device)
        return seconds / (end - start), trainer.validation_loss()

    for record, outcomes in long_turns(records, train_a_round, rounds):
        trainer = trainers[record.backend]
        with failing_alone(record):
            record.training_loss = trainer.training_losses()
            record.parameters = sum(parameter.numel() for parameter in trainer.model.parameters())
            record.active_share = trainer.active_share()
            record.samples = [[seconds] for seconds, _ in outcomes]
            record.validation_steps, record.validation_loss = ends, [loss for _, loss in outcomes]


def _check(record: TrainRecord, settings: Settings, options: TrainOptions) -> None:
    """The backward's operators. That also tunes them."""
    backend = backends.require(record.backend, PARTS)
    for case, shape in _calls(options, record.d_model):
        inputs = case.inputs(shape, getattr(torch, record.dtype), settings.device, settings.seed)
        backend.operators[case.operator](*inputs)
        Checker(case.operator, inputs).run(backend.operators[case.operator])


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    for width in (options := TrainOptions()).d_model:
        for case, shape in _calls(options, width):
            yield functools.partial(call_once, backend, case, shape, dtype=_DTYPE)
