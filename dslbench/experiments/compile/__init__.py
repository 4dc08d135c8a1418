"""`compile`: the registers, spills and shared memory of each operator's kernels."""

from dslbench.experiments import Experiment
from dslbench.results.records import ONCE_PASSED, Model, OfOperator


class Kernel(Model):
    name: str
    warps: int
    registers: int
    spill_bytes: int
    shared_bytes: int


class CompileRecord(OfOperator):
    KEY = ("operator", "dtype")

    experiment: str = "compile"
    dtype: str
    target: str = ONCE_PASSED
    compiled: list[Kernel] = ONCE_PASSED


EXPERIMENT = Experiment(CompileRecord, place=8, compiles=True, seconds_per_record=0.05)
