"""`gather`: a dense MLP against each backend's selective MLP, by density."""

from dataclasses import dataclass

from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.results.records import ON_A_GPU, Contender


@dataclass(frozen=True)
class GatherOptions(Options):
    batch: int = option(16, "rows of the input", quick=4)
    features: int = option(8192, "width of the input and the output", quick=136)
    neurons: int = option(32768, "width of the hidden layer", quick=2048)
    step: int = option(4096, "between counts of active neurons", quick=1024)


class GatherRecord(Contender):
    KEY = ("task", "dtype", "active")

    experiment: str = "gather"
    task: str
    batch: int
    features: int
    neurons: int
    active: int
    peak_bytes: int = ON_A_GPU


EXPERIMENT = Experiment(GatherRecord, GatherOptions, place=4)
