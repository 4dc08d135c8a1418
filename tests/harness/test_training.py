import dataclasses

import numpy as np
import pytest
import torch

from dslbench.experiments.gather import GatherOptions
from dslbench.experiments.gather.run import active_counts
from dslbench.experiments.train import Recipe, TrainOptions
from dslbench.experiments.train.corpus import Corpus
from dslbench.experiments.train.gpt import GPT
from dslbench.experiments.train.trainer import Trainer
from dslbench.measure.accuracy import CheckError
from tests.harness.samples import training_record
from tests.support import DEVICE, LANGUAGES

SMALL = TrainOptions(
    vocab_size=1, layers=1, heads=2, steps=6, batch=2, context=8, chunk_size=4, learning_rate=1e-2
)
TOKENS = np.arange(400) % 11
CORPUS = Corpus("counting", "", "none", 11, TOKENS[:360], TOKENS[360:])


def trainer(backend, seed=0, dtype=torch.float32, **changes):
    name = str(dtype).removeprefix("torch.")
    record = training_record("dense", seed, 1, 1).but(
        backend=backend or "dense", d_model=16, dtype=name
    )
    return Trainer(record, CORPUS, dataclasses.replace(SMALL, **changes), DEVICE)


def curves(*trainers):
    """They take turns, as in the experiment."""
    for step in (2, 6):
        for each in trainers:
            each.train_until(step)
    return [[*each.training_losses(), each.validation_loss()] for each in trainers]


@pytest.mark.needs("chunk_sparse_linear")
@pytest.mark.parametrize("name", LANGUAGES)
@pytest.mark.parametrize("changes", [{}, {"sparse_layers": "all", "sparse_dx": True}], ids=str)
def test_the_sparse_modes_train_alike_and_unlike_the_dense_one(name, changes):
    dense, loop, dsl = curves(*(trainer(mode, **changes) for mode in (None, "torch", name)))
    assert dsl == pytest.approx(loop, abs=1e-4)
    assert loop[0] == pytest.approx(dense[0], abs=1e-5)
    assert loop != pytest.approx(dense, abs=1e-2)


def test_with_every_chunk_active_sparse_training_is_dense_training():
    everything = {"active_share": 1, "sparse_layers": "all", "sparse_dx": True}
    dense, sparse, reseeded = curves(
        trainer(None), trainer("torch", **everything), trainer(None, 1)
    )
    assert sparse == pytest.approx(dense, abs=1e-4)
    assert reseeded != pytest.approx(dense, abs=1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_it_learns_to_count(dtype):
    learner = trainer("torch", dtype=dtype, steps=60)
    learner.train_until(60)
    assert learner.validation_loss() < 0.3 < 2 < learner.training_losses()[0]


def test_chunks_are_redrawn_and_the_share_is_the_real_one():
    one, drawn = trainer("torch"), set()
    for step in range(1, 7):
        one.train_until(step)
        drawn.add(tuple(one.sparse_layers[0].active_chunks))
    assert len(drawn) > 1
    assert {len(chunks) for chunks in drawn} == {1}
    assert one.active_share() == 1 / 4
    assert trainer("torch", sparse_layers="all").active_share() == (1 + 1 + 2 + 1) / (
        12 + 4 + 16 + 4
    )


@pytest.mark.parametrize("layers", ["down", "all"])
def test_the_report_counts_the_chunks_that_the_model_has(layers):
    options = dataclasses.replace(SMALL, sparse_layers=layers)
    sparse = trainer("torch", sparse_layers=layers).sparse_layers
    recipe = Recipe(**vars(options) | {"text": "", "tokenizer": ""})
    width = sparse[-1].out_features
    assert options.layers * recipe.chunks(width) == sum(layer.num_chunks for layer in sparse)


def test_a_loss_that_is_not_finite_fails():
    with pytest.raises(CheckError, match="diverged"):
        curves(trainer(None, learning_rate=1e30))


def test_the_gpt_has_gpt_2s_parameters_and_sees_no_later_token():
    with torch.device("meta"):
        gpt_2 = GPT(768, 50257, TrainOptions(layers=12, context=1024))
    assert sum(parameter.numel() for parameter in gpt_2.parameters()) == 124_439_808
    first, second = GPT(16, 11, SMALL).eval()(torch.tensor([[1, 2, 3], [1, 2, 4]]))
    assert torch.isclose(first, second, atol=1e-6).all(-1).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("neurons", "step", "counts"),
    [
        (32768, 4096, [512, 1024, 2048, 3277, *range(4096, 32769, 4096)]),
        (2000, 512, [200, 512, 1024, 1536, 2000]),
        (600, 40, [60, 512, 520, 560, 600]),
        (3, 4096, [1, 3]),
    ],
)
def test_the_counts_of_active_neurons(neurons, step, counts):
    assert active_counts(GatherOptions(neurons=neurons, step=step)) == counts
