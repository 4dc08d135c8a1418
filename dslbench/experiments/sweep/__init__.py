"""`sweep`: an operator over a grid of shapes, forward and backward apart."""

from dataclasses import dataclass

from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.options.values import shape
from dslbench.results.records import ON_A_GPU, Contender, OfOperator


@dataclass(frozen=True)
class SweepOptions(Options):
    shapes: tuple[tuple[int, ...], ...] = option(
        (), "such as 4x1024x4096, for --ops (default: each one's grid)", type=shape, metavar="SHAPE"
    )


class SweepRecord(Contender, OfOperator):
    KEY = ("operator", "shape", "dtype")

    experiment: str = "sweep"
    axes: list[str]
    shape: list[int]
    peak_bytes: int = ON_A_GPU


EXPERIMENT = Experiment(SweepRecord, SweepOptions, place=6, takes_operators=True)
