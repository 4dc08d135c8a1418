"""`train`: one GPT, trained dense and with each backend's sparse backward."""

import math
import statistics
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from dslbench.errors import UsageError
from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.options.values import above_zero, count, real
from dslbench.results.records import ONCE_PASSED, Model, Timed

_PROBABILITY = real(lambda value: 0 <= value < 1, "from 0 to below 1")
_SHARE = real(lambda value: 0 < value <= 1, "above 0, and at most 1")

Losses = Annotated[list[float], Field(min_length=1)]


@dataclass(frozen=True)
class TrainOptions(Options):
    text: str | None = option(None, "a UTF-8 file (default: Tiny Shakespeare)", metavar="FILE")
    tokenizer: str | None = option(None, "a Hub id or a folder (default: GPT-2's)", metavar="NAME")
    vocab_size: int = option(50257, "raised to the tokenizer's, if that is larger", quick=1)
    d_model: tuple[int, ...] = option((512, 1024, 2048), "a model for each", quick=(64,))
    layers: int = option(6, "blocks of the GPT", quick=2)
    heads: int = option(8, "attention heads", quick=2)
    expansion: int = option(4, "the feed-forward's width over d_model")
    dropout: float = option(0.1, "probability", type=_PROBABILITY, metavar="P")
    steps: int = option(500, "of AdamW", quick=8, whole=25)
    warmup_steps: int = option(5, "the first steps, not timed", quick=1, type=count, metavar="N")
    learning_rate: float = option(5e-4, "constant", type=above_zero, metavar="RATE")
    batch: int = option(8, "sequences in a step", quick=2)
    context: int = option(256, "tokens in a sequence", quick=32)
    validation_batches: int = option(4, "in each validation", quick=1)
    chunk_size: int = option(64, "rows in a chunk", quick=8)
    active_share: float = option(0.1, "of a layer's chunks", type=_SHARE, metavar="SHARE")
    sparse_layers: str = option("down", "down projections or all layers", choices=("down", "all"))
    sparse_dx: bool = option(False, "gradients pass active chunks only", action="store_true")

    def __post_init__(self) -> None:
        for width in self.d_model:
            if width % self.heads:
                raise UsageError(f"--train-heads {self.heads} must divide --train-d-model {width}")
        if self.warmup_steps >= self.steps:
            after = f"after --train-warmup-steps {self.warmup_steps}"
            raise UsageError(f"--train-steps {self.steps} leaves no step to time {after}")


class Recipe(Model):
    """All that must be alike for two records to share a table. It keeps the other options too."""

    text: str
    tokenizer: str
    layers: int
    steps: int
    learning_rate: float
    batch: int
    context: int
    chunk_size: int
    sparse_layers: str
    sparse_dx: bool
    expansion: int = 4

    def chunks(self, d_model: int) -> int:
        """Of one block's sparse layers."""
        outputs = (3, 1, self.expansion, 1) if self.sparse_layers == "all" else (1,)
        return sum(math.ceil(width * d_model / self.chunk_size) for width in outputs)


class TrainRecord(Timed):
    KEY = ("task", "dtype", "d_model", "seed")
    QUANTITY = "step"

    experiment: str = "train"
    task: str
    recipe: Recipe
    dtype: str
    d_model: int
    seed: int
    parameters: int = ONCE_PASSED
    active_share: float = ONCE_PASSED
    training_loss: Losses = ONCE_PASSED
    validation_steps: list[int] = ONCE_PASSED
    validation_loss: Losses = ONCE_PASSED

    @property
    def final_losses(self) -> tuple[float, float]:
        """The mean training loss of the last tenth of the steps, and the last validation loss."""
        tenth = max(len(self.training_loss) // 10, 1)
        return statistics.mean(self.training_loss[-tenth:]), self.validation_loss[-1]


EXPERIMENT = Experiment(TrainRecord, TrainOptions, place=5, seconds_per_record=4)
