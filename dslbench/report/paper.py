"""The chosen results, grouped once for all the tables and figures."""

from dslbench.report.choices import Choices, operator_order
from dslbench.report.moe_views import moe_runs
from dslbench.report.sparse_views import gather_runs, training_runs
from dslbench.report.sweep_views import sweeps
from dslbench.report.views import model_runs, suites
from dslbench.results import Results


class Paper:
    def __init__(self, results: Results, choices: Choices) -> None:
        self.results = results = choices.apply(results)
        self.page, self.alias = choices.page, choices.alias
        baseline = choices.alias(choices.baseline)
        self.code = sorted(results.of("code"), key=operator_order)
        self.compiled = sorted(results.of("compile"), key=operator_order)
        self.suites = suites(results, baseline)
        self.sweeps = sweeps(results, baseline)
        self.moe_runs = moe_runs(results, baseline)
        self.model_runs = model_runs(results)
        self.gather_runs = gather_runs(results)
        self.training_runs = training_runs(results)
