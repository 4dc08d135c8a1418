"""The selective MLP by density, and training with a sparse backward."""

import statistics

from dslbench.report.latex import (
    MISSING,
    RATIO_NOTE,
    Table,
    cell,
    escape,
    microseconds,
    number,
    ratio_cell,
)
from dslbench.report.sparse_views import GatherRun, TrainingRun, final_losses
from dslbench.report.statistics import seconds
from dslbench.report.views import INTERPRETER_NOTE
from dslbench.results import DENSE, Record, passed


def gather_table(run: GatherRun) -> Table:
    def time(record: Record) -> str:
        return number(1e3 * seconds(record)) if run.interpreted else microseconds(record)

    unit = "Interpreter time in ms" if run.interpreted else r"Device time in $\mu$s"
    compared = [] if run.interpreted else run.selective
    headers = [("", "Active"), ("", "Density")]
    headers += [(unit, escape(label)) for label in run.labels.values()]
    headers += [("Speed-up over dense", escape(run.labels[backend])) for backend in compared]
    rows = [
        [str(active), _percent(active / run.neurons)]
        + [cell(run.of(active, backend), time) for backend in run.labels]
        + [ratio_cell(run.speedup(active, backend)) for backend in compared]
        for active in run.counts
    ]
    notes = [f"A two-layer MLP that computes only its active neurons ({escape(run.setting)})."]
    if run.interpreted:
        notes.append(INTERPRETER_NOTE)
    else:
        notes += ["PyTorch and Dense are each the faster of eager and compiled.", RATIO_NOTE]
        notes += _peak_memory(run)
    return Table(f"gather-{run.name}", " ".join(notes), headers, [rows], left="r")


def _peak_memory(run: GatherRun) -> list[str]:
    records = {label: run.of(run.counts[-1], backend) for backend, label in run.labels.items()}
    peaks = [
        f"{escape(label)} {number(record['peak_bytes'] / 2**20)}"
        for label, record in records.items()
        if record and passed(record)
    ]
    return [f"The MiB that a call holds in the last row: {', '.join(peaks)}."] if peaks else []


def training_table(run: TrainingRun) -> Table:
    headers = [("", r"$d_\mathrm{model}$"), ("", "Mode"), ("", "Parameters")]
    headers.append(("", "Interpreter ms/step" if run.interpreted else "ms/step"))
    headers += [] if run.interpreted else [("", "Speed-up")]
    headers += [("", "Active"), ("", "Seeds"), ("Loss", "training"), ("Loss", "validation")]

    def row(width: int, backend: str) -> list[str]:
        record = run.first(width, backend)
        cells = [str(width), escape(run.labels[backend])]
        if record is None or not passed(record):
            return [*cells, cell(record, str), *[MISSING] * (len(headers) - 3)]
        cells += [f"{number(record['parameters'] / 1e6)}M", number(1e3 * seconds(record), 4)]
        if not run.interpreted:
            cells.append("" if backend == DENSE else ratio_cell(run.speedup(width, backend), 3))
        seeds = run.seeds[width, backend]
        cells += [_percent(record["active_share"]), str(len(seeds))]
        return [*cells, *map(_spread, zip(*map(final_losses, seeds), strict=True))]

    recipe = run.recipe
    notes = (
        f"Training a GPT of {recipe['layers']} layers ({escape(run.setting)}).",
        f"It takes {recipe['steps']} steps of AdamW at {recipe['learning_rate']:g}, on batches of "
        rf"${recipe['batch']} \times {recipe['context']}$ tokens of {escape(recipe['tokenizer'])}.",
        f"Active is the share of the sparse layers' chunks, of {recipe['chunk_size']} rows each, "
        "that get a gradient in a step. The training loss is the mean of the last tenth of the "
        r"steps, and $\pm$ gives the standard deviation between seeds.",
        INTERPRETER_NOTE if run.interpreted else f"Times are the lowest seed's. {RATIO_NOTE}",
    )
    sections = [[row(width, backend) for backend in run.labels] for width in run.widths]
    return Table(f"training-{run.name}", " ".join(notes), headers, sections, left="rl")


def _percent(share: float) -> str:
    return rf"{100 * share:.1f}\%"


def _spread(values: tuple[float, ...]) -> str:
    mean = f"{statistics.mean(values):.3f}"
    return rf"{mean} $\pm$ {statistics.stdev(values):.3f}" if len(values) > 1 else mean
