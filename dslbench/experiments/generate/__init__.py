"""`generate`: each backend's logits in a language model, and then the speed of its generation."""

import dataclasses
from typing import Self

from pydantic import Field

from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.options.values import count
from dslbench.results.records import ONCE_PASSED, Errors, Model, Timed

DECODER, TRANSFORMERS = LOOPS = ("decoder", "transformers")
# In 16 bits: the weights, the reference's wide copy of the largest, the cache and CUDA's own.
_ROOM_FOR_8B = 20 * 2**30
_RUNS = 3


def new_tokens(text: str) -> int:
    return count(text, least=1, most=10**9)


@dataclasses.dataclass(frozen=True)
class ModelOptions(Options):
    PREFIXED = False

    model: str = option(
        None,
        "a Hugging Face id, a local folder, random:tiny (the default without a GPU), "
        "random:llama-8b (the default with one), random:llama-1b (where that does not fit) or "
        "random:tiny-moe",
        metavar="MODEL",
    )
    loop: str | None = option(None, "default: decoder, where the model allows", choices=LOOPS)

    def on(self, device: str, memory_bytes: float, dtype: str | None) -> Self:
        fits = memory_bytes >= _ROOM_FOR_8B * (2 if dtype == "float32" else 1)
        usual = "random:tiny" if device == "cpu" else f"random:llama-{8 if fits else 1}b"
        return dataclasses.replace(self, model=usual) if self.model is None else self


@dataclasses.dataclass(frozen=True)
class GenerateOptions(ModelOptions):
    max_new_tokens: tuple[int, ...] = option(
        (128, 512, 2048), "lengths", quick=(2,), sort=False, type=new_tokens, metavar="N"
    )
    most_timed_tokens: int | None = option(
        None, "of a backend at one length, which then has fewer than 3 runs", whole=512
    )

    def runs(self, length: int) -> int:
        return max(min((self.most_timed_tokens or _RUNS * length) // length, _RUNS), 1)


class Agreement(Model):
    """Of a backend's logits with the reference's."""

    error: Errors
    limits: Errors
    top_token_agreement: float
    positions: int | None = None
    cached_steps: int | None = None


class Coverage(Model):
    """As `modules.Coverage`, whose other fields it keeps too."""

    left: dict[str, int]
    complete: bool


class GenerateRecord(Timed):
    """The phases and the bytes are a GPU's."""

    KEY = ("model", "dtype", "max_new_tokens", "loop")
    CHOSEN_LATE = ("loop",)
    QUANTITY = "generation"

    experiment: str = "generate"
    max_new_tokens: int
    model: str
    revision: str | None = None
    random_weights: bool
    dtype: str
    loop: str = TRANSFORMERS
    coverage: Coverage | None = None
    strings: list[str] = Field(default=[])
    timer: str = ""
    average_time: float | None = None
    num_input_tokens: int | None = None
    num_output_tokens: int = ONCE_PASSED
    num_tokens_per_second: float | None = None
    startup_seconds: float | None = None
    prefill_seconds: float | None = None
    steps_per_second: float | None = None
    bytes_per_second: float | None = None
    share_of_ceiling: float | None = None
    peak_bytes: int | None = None
    weight_bytes: int | None = None
    cache_bytes: int | None = None
    step_bytes: int | None = None
    share_on_backend: float | None = None
    """Of the device time of a model that is only partly swapped."""
    logits: Agreement = ONCE_PASSED

    @property
    def tokens_per_second(self) -> float:
        return self.num_output_tokens / self.seconds

    @property
    def memory_overhead(self) -> float | None:
        if self.peak_bytes and self.weight_bytes and self.cache_bytes:
            return self.peak_bytes / (self.weight_bytes + self.cache_bytes) - 1
        return None


# The model stays in memory.
EXPERIMENT = Experiment(
    GenerateRecord, GenerateOptions, 3, leaves_traces=True, command="infer", seconds_per_record=9
)
