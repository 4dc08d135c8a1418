"""`numbers.tex`: a macro for each headline figure, so that a paper's prose follows the data."""

import re
from collections.abc import Iterator

from dslbench.report.code_views import CodeSet
from dslbench.report.latex import escape, number
from dslbench.report.means import speedups
from dslbench.report.paper import Paper
from dslbench.report.statistics import Ratio
from dslbench.report.views import compare, tokens_per_second
from dslbench.results import DENSE, FORWARD, PAPER, passed

Macros = Iterator[tuple[str, str]]
"""The words of each name, and its value."""

# A macro's name holds letters alone.
_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_DTYPES = {"float16": "half", "bfloat16": "bfloat", "float32": "single"}


def numbers_file(paper: Paper, code: list[CodeSet]) -> str:
    macros = [("hardware", escape(paper.results.where)), *_code(code)]
    if not paper.results.interpreted:
        macros += [*_operators(paper), *_generation(paper), *_experiments(paper)]
    values: dict[str, str] = {}
    for words, value in macros:
        name = "dsl" + "".join(map(_spelled, re.findall(r"[A-Za-z]+|[0-9]", words)))
        while name in values:  # Two names that differ only in punctuation.
            name += "Other"
        values[name] = value
    lines = (rf"\newcommand{{\{name}}}{{{value}}}" for name, value in values.items())
    return "\n".join([r"% \input this in the preamble. It needs no package.", *lines, ""])


def _spelled(word: str) -> str:
    return _DIGITS[int(word)] if word.isdecimal() else word.capitalize()


def _ratio(words: str, ratio: Ratio | None) -> Macros:
    if ratio:
        figures = zip(("", "low", "high"), (ratio.value, *ratio.interval), strict=True)
        yield from ((f"{words} {end}", f"{figure:.2f}") for end, figure in figures)


def _unusual(word: str, usual: str) -> str:
    """The usual case is left out of a name."""
    return "" if word == usual else _DTYPES.get(word, word)


def _code(sets: list[CodeSet]) -> Macros:
    for code in sets:
        for dsl in code.labels:
            if total := next((total for total in code.totals if dsl in total.records), None):
                words = f"tokens {dsl} {code.tier} {_unusual(code.direction, FORWARD)}"
                yield words, str(total.records[dsl]["metrics"]["tokens"])
                yield f"{words} cases", str(len(total.operators))


def _operators(paper: Paper) -> Macros:
    for suite in paper.suites:
        setting = f"{_unusual(suite.size, PAPER)} {_unusual(suite.dtype, 'float16')}"
        direction = _unusual(suite.direction, FORWARD)
        for tier in suite.tiers:
            found = speedups(suite, tier)
            for name in suite.compared_in(tier):
                pair, words = (suite.baseline, name), f"speedup {name} {tier} {setting}"
                having = [mean for mean in found if pair in mean.ratios]
                scopes = {"core": having[0]} if having and having[0].core else {}
                scopes |= {"mean": max(having, key=lambda m: len(m.covered))} if having else {}
                for scope, mean in scopes.items():
                    yield from _ratio(f"{words} {direction} {scope}", mean.ratios[pair])
                    yield f"{words} {direction} {scope} cases", str(len(mean.covered))
                for task in suite.tasks if tier == "tuned" else ():
                    own = task.of(name, tier)
                    if ratio := compare(task.of(suite.baseline, tier), own):
                        yield f"{words} {task.operator}", f"{ratio.value:.2f}"
                    for yardstick, record in task.yardsticks.items():
                        if ratio := compare(record, own):
                            yield f"{words} {task.operator} over {yardstick}", f"{ratio.value:.2f}"


def _generation(paper: Paper) -> Macros:
    for run in paper.model_runs:
        model = run.model.rstrip("/").rpartition("/")[2]
        setting = f"{model} {_unusual(run.dtype, 'bfloat16')} {_unusual(run.loop, 'decoder')}"
        for (backend, length), record in run.records.items():
            if passed(record):
                words = f"tokens per second {backend} {setting} at {length}"
                yield words, number(tokens_per_second(record))


def _experiments(paper: Paper) -> Macros:
    for sweep in paper.sweeps:
        for name in sweep.compared:
            setting = f"{_unusual(sweep.direction, FORWARD)} {_unusual(sweep.dtype, 'bfloat16')}"
            yield from _ratio(f"sweep {name} {sweep.operator} {setting}", sweep.mean_speedup(name))
    for gather in paper.gather_runs:
        setting = _unusual(gather.name, "16x8192x32768_float16")
        for name in gather.selective:
            for share, active in ("tenth", round(gather.neurons / 10)), ("all", gather.neurons):
                yield from _ratio(f"gather {name} {setting} {share}", gather.speedup(active, name))
    for training in paper.training_runs:
        for width, name in training.seeds:
            if name != DENSE:
                words = f"training {name} {training.recipe['sparse_layers']} at {width}"
                yield from _ratio(words, training.speedup(width, name))
    for moe in paper.moe_runs:
        for point in moe.device:
            if point.part.startswith("block") and point.routing == "even":
                for name in moe.compared:
                    words = f"moe {name} {moe.block} {_unusual(moe.dtype, 'bfloat16')} {point.part}"
                    yield from _ratio(f"{words} at {moe.tokens}", moe.speedup(point, name))
