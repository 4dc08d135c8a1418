"""`ergonomics`: what it is like to change a kernel, to get it wrong, and to wait for it."""

import statistics
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.options.values import count
from dslbench.results.records import Model, Record, Rounds

CHANGE, MISTAKE, WAIT, NAMES, LIMITS = "change", "mistake", "wait", "names", "limits"

CHANGES = {
    "bias_gelu": "a bias and GELU after mm",
    "layer_norm": "rms_norm into layer norm",
    "log_softmax": "softmax into log-softmax",
    "alibi": "ALiBi in attention",
    "sliding_window": "a sliding window in attention",
}
MISTAKES = {
    "unmasked_bound": "a bound not masked",
    "wrong_padding": "zero as a softmax's padding",
    "mismatched_tiles": "tiles that do not match",
    "narrow_accumulator": "a 16-bit accumulator",
    "odd_tile": "a tile of 48",
    "too_much_shared": "too much shared memory",
    "swapped_strides": "swapped strides",
    "misspelt_name": "a misspelt name",
    "missing_barrier": "a missing barrier",
    "wrong_axis": "the wrong axis of a sum",
    "missing_argument": "a missing argument",
}

UNWRITABLE, REFUSED, FAILS, SILENT, HARMLESS = OUTCOMES = (
    "cannot be written",
    "refused when compiling",
    "fails when running",
    "silently wrong",
    "harmless",
)
EDITED_LINE, OTHER_LINE = "the edited line", "another of the author's lines"
NOT_WRITTEN, INEXPRESSIBLE = "not written", "cannot be expressed"
DTYPE = "float16"


@dataclass(frozen=True)
class ErgonomicsOptions(Options):
    waits_at_once: int = option(
        0, "processes timed together; 0 is one for 3 cores, up to 5", type=count, metavar="N"
    )


class Edit(Model):
    patch: str
    added: int
    """In tokens, as is `removed`."""
    removed: int
    places: int


class Message(Model):
    text: str
    """Its start, if it is long."""
    length: int
    """In characters, of all of it."""
    points_to: str = ""


class Reaction(Model):
    """To a mistake."""

    outcome: str
    message: Message | None = None
    note: str = ""
    """Why it cannot be written, or how the result is wrong."""


class Wait(Model):
    import_seconds: float
    result_seconds: float
    at_once: int
    """How many such processes were timed together."""
    compiles_sizes_in: bool


class Names(Model):
    tasks: int
    whole: bool
    """Whether those are all the core tasks."""
    used: list[str]


class Gap(Model):
    what: str
    kind: str
    why: str = ""


class Limits(Model):
    operators: int = 0
    """Those that were searched for escapes, with each backward as one more."""
    escapes: dict[str, list[str]] | None = None
    """The operators that take each. None if the backend declares nothing."""
    missing: list[Gap] = Field(default=[])


class ErgonomicsRecord(Record):
    KEY = ("question", "task")

    experiment: str = "ergonomics"
    question: str
    task: str = ""
    edit: Edit | None = None
    samples: Rounds = Field(default=[])
    """A changed kernel's device times."""
    pytorch_ops: list[str] = Field(default=[])
    reaction: Reaction | None = None
    wait: Wait | None = None
    names: Names | None = None
    limits: Limits | None = None

    @property
    def seconds(self) -> float:
        """The median of the rounds' medians."""
        return statistics.median(map(statistics.median, self.samples))

    def columns(self) -> dict[str, Any]:
        found = super().columns() | ({"seconds": self.seconds} if self.samples else {})
        return found | ({"names_used": len(self.names.used)} if self.names else {})


EXPERIMENT = Experiment(ErgonomicsRecord, ErgonomicsOptions, place=9, seconds_per_record=0.8)
