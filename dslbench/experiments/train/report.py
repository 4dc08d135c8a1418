"""Training with a sparse backward: its speed, and its loss."""

import functools
import statistics
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dslbench.experiments.train import TrainOptions, TrainRecord
from dslbench.report import plots
from dslbench.report.boards import Board, Duels
from dslbench.report.chapter import Chapter, Drawings, Section
from dslbench.report.macros import Macros, ratio_macros
from dslbench.report.paper import Paper, groups
from dslbench.report.prose import counted, factor, headed, ranging, see_table
from dslbench.report.style import Style
from dslbench.report.tables import (
    INTERPRETER_NOTE,
    RATIO_NOTE,
    Row,
    Table,
    cell,
    speedup_cell,
    under,
)
from dslbench.report.text import TIMES, Formula, Macro, Number, Text, listed, with_interval
from dslbench.results.names import DENSE, OK
from dslbench.results.records import passed
from ops import BASELINE

_MOST_WIDTHS = 3
_WIDTH = Formula(r"$d_\mathrm{model}$", "d<sub>model</sub>")


class Training(Board[TrainRecord]):
    """One recipe in one dtype, by width. A task has the lowest seed, or one that did not pass."""

    def __init__(self, paper: Paper, frame: pd.DataFrame) -> None:
        ordered = frame.assign(passed=frame.status == OK).sort_values(["passed", "seed"])
        super().__init__(paper, ordered.drop_duplicates(["d_model", "backend"]), "d_model")
        found = groups(frame.sort_values("seed", kind="stable"), "d_model", "backend")
        self.seeds = {key: list(same.record) for key, same in found.items()}
        self.recipe = recipe = self.first.recipe
        self.name = f"{self.first.task}_{self.first.dtype}"
        layers = "all linear layers" if recipe.sparse_layers == "all" else "the down projections"
        sparse = f"{layers} sparse" + " with sparse dX" * recipe.sparse_dx
        self.setting = f"{recipe.text}; {sparse}; {self.first.dtype}, {self.where}"


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        found = groups(paper.frame(TrainRecord), "task", "dtype")
        self.runs = [Training(paper, same) for same in found.values()]
        timed = (run for run in self.runs if not run.interpreted)
        self._shown = max(timed, key=lambda run: len(run.seeds), default=None)

    def sections(self) -> Iterable[Section]:
        figures: Drawings = {
            f"training_loss_{run.name}": functools.partial(_losses, run, self.style)
            for run in self.runs
        }
        yield Section("Sparse training", list(map(_table, self.runs)), figures)

    def findings(self) -> Iterable[Section]:
        return _finding(self.paper, self._shown) if self._shown else ()

    def threats(self) -> Iterable[Text]:
        if self._shown and (steps := self._shown.recipe.steps) < TrainOptions.steps:
            text = (
                "We train for only ",
                counted("training steps", steps, "step"),
                ". That shows whether the sparse backends' losses agree, but not how sparse "
                "training compares with dense training.",
            )
            yield headed("Training", text)

    def macros(self) -> Macros:
        for run in self.runs:
            for width, name in run.seeds:
                if name != DENSE and not run.interpreted:
                    words = f"training {name} {run.recipe.sparse_layers} at {width}"
                    yield from ratio_macros(words, run.tasks[width].ratio(DENSE, name))

    def duels(self) -> Duels:
        for run in self.runs:
            for width, task in run.tasks.items():
                yield from task.duels(f"{run.name}, d_model {width}", run.labels)


def _table(run: Training) -> Table:
    headers: list[Text] = [_WIDTH, "Mode", "Parameters"]
    headers += ["Interpreter ms/step"] if run.interpreted else ["ms/step", "Speed-up"]
    headers += ["Active", "Seeds", *under("Loss", ["training", "validation"])]

    def row(width: int, name: str) -> Row:
        record, task = run.tasks[width].of(name), run.tasks[width]
        cells: list[Text] = [int(width), run.labels[name]]
        if not passed(record):
            return [*cells, cell(record, str), *[None] * (len(headers) - 3)]
        cells += [(Number(record.parameters / 1e6), "M"), cell(record, _step)]
        if not run.interpreted:
            cells.append("" if name == DENSE else with_interval(task.ratio(DENSE, name), 3))
        losses = [seed.final_losses for seed in run.seeds[width, name]]
        spreads = map(_spread, zip(*losses, strict=True))
        return [*cells, Number(record.active_share, ".1%"), len(losses), *spreads]

    recipe = run.recipe
    sizes = recipe.batch, recipe.context
    batch = Formula(r"${} \times {}$".format(*sizes), f" {TIMES} ".join(map(str, sizes)))
    caption = (
        f"Training a GPT of {recipe.layers} layers ({run.setting}). It takes {recipe.steps} steps "
        f"of AdamW at {recipe.learning_rate:g}, on batches of ",
        batch,
        f" tokens of {recipe.tokenizer}. Active is the share of the sparse layers' chunks, of "
        f"{recipe.chunk_size} rows each, that get a gradient in a step. A block has "
        f"{listed(str(recipe.chunks(width)) for width in run.tasks)} of them, by width. The "
        "training loss is the mean of the last tenth of the steps, and ± gives the standard "
        "deviation between seeds. ",
        INTERPRETER_NOTE if run.interpreted else f"Times are the lowest seed's. {RATIO_NOTE}",
    )
    sections = [[row(width, name) for name in run.labels] for width in run.tasks]
    return Table(f"training-{run.name}", caption, headers, sections, left="rl")


def _finding(paper: Paper, run: Training) -> Iterator[Section]:
    widths = list(run.tasks)[-_MOST_WIDTHS:]
    widest = run.tasks[widths[-1]]
    ratios = {name: widest.ratio(DENSE, name) for name in run.rivals}
    speeds = {name: ratio.value for name, ratio in ratios.items() if ratio and not ratio.borrowed}
    if not speeds:
        return
    recipe, pytorch = run.recipe, speeds.pop(BASELINE, None) if len(speeds) > 1 else None
    layers = "linear layers" if recipe.sparse_layers == "all" else "down projections"
    text: list[Text] = ["We train a GPT for ", counted("training steps", recipe.steps, "step")]
    text += [f", in each of which only some rows of its {layers} get a gradient "]
    text += [see_table("training"), ". At width ", Macro("training width", int(widths[-1]))]
    text += [
        ", a whole step's speed-up over a dense one ",
        ranging(paper, "training speedup", speeds),
    ]
    text.append(".")
    if pytorch:
        text += [
            " Sparse training in PyTorch reaches ",
            factor("training speedup torch", pytorch),
            ".",
        ]

    def row(name: str) -> Row:
        tasks = [run.tasks[width] for width in widths]
        speedups = (speedup_cell(task.of(name), task.ratio(DENSE, name)) for task in tasks)
        records = (task.of(name) for task in tasks)
        losses = (
            Number(one.validation_loss[-1], ".2f") if passed(one) else None for one in records
        )
        return [paper.short_labels[name], *speedups, *losses]

    caption = "Training with a sparse backward pass, by the model's width, with one seed."
    headers = [(group, int(width)) for group in ("Speed-up", "Validation loss") for width in widths]
    rows = [one for one in map(row, run.labels) if any(one[1:])]
    table = Table("training", caption, ["Backend", *headers], [rows])
    yield Section("Sparsity", [table], paragraphs=[headed("Sparse gradients", text)])


def _step(record: TrainRecord) -> Number:
    return Number(1e3 * record.seconds, digits=4)


def _spread(values: tuple[float, ...]) -> Text:
    mean = Number(statistics.mean(values), ".3f")
    return (mean, " ± ", Number(statistics.stdev(values), ".3f")) if len(values) > 1 else mean


def _losses(run: Training, style: Style) -> Figure:
    figure = style.figure(4.6)
    columns = figure.subplots(2, len(run.tasks), sharex=True, sharey="row", squeeze=False).T
    window = max(run.recipe.steps // 50, 1)
    for width, (above, below) in zip(run.tasks, columns, strict=True):
        above.set_title(f"d_model {width}", fontsize=8)
        below.set_xlabel("Step")
        for place, (name, label) in enumerate(run.labels.items()):
            # The lines all but coincide, so their markers take turns.
            pen = plots.pen(style.looks[name]) | {"markevery": (0.6 * place / len(run.labels), 0.6)}
            for record in filter(passed, run.seeds.get((width, name), [])):
                smooth = np.convolve(record.training_loss, np.ones(window) / window, "valid")
                above.plot(window + np.arange(len(smooth)), smooth, label=label, **pen)
                below.plot(record.validation_steps, record.validation_loss, **pen)
    columns[0][0].set_ylabel("Training loss" + f", mean of {window} steps" * (window > 1))
    columns[0][1].set_ylabel("Validation loss")
    return plots.finish(figure, style, f"Loss, a line for each seed ({run.setting})")
