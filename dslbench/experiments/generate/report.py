"""Generation throughput, beside the logits' agreement with the stock model."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from dslbench.experiments.generate import DECODER, TRANSFORMERS, GenerateRecord
from dslbench.experiments.generate.findings import finding
from dslbench.report import bars
from dslbench.report.boards import Board, Duels
from dslbench.report.chapter import Chapter, Section
from dslbench.report.macros import Macros, unusual
from dslbench.report.paper import Paper, groups
from dslbench.report.tables import INTERPRETER_NOTE, RATIO_NOTE, Row, Table, cell, slug, under
from dslbench.report.text import Number, Text, extent, listed
from dslbench.results.names import STOCK
from dslbench.results.records import passed

# A field's scale and format, by its column.
_PHASES: dict[Text, tuple[str, float, str]] = {
    "Start-up, s": ("startup_seconds", 1, ".1f"),
    "Prefill, ms": ("prefill_seconds", 1e3, ".1f"),
    ("Decoding", "steps/s"): ("steps_per_second", 1, ".1f"),
    ("Decoding", "GB/s"): ("bytes_per_second", 1e-9, ".0f"),
    ("Decoding", "of ceiling"): ("share_of_ceiling", 1, ".0%"),
    ("Peak memory", "GB"): ("peak_bytes", 1e-9, ".2f"),
    ("Peak memory", "overhead"): ("memory_overhead", 1, ".1%"),
}


class ModelRun(Board[GenerateRecord]):
    """One model in one dtype and loop, by length, with the stock model beside it."""

    def __init__(self, paper: Paper, frame: pd.DataFrame, loop: str) -> None:
        frame = frame[(frame.loop == loop) | (frame.backend == STOCK)]
        frame = frame.sort_values("run", kind="stable")
        super().__init__(paper, frame, "max_new_tokens")
        self.loop, self.name = loop, f"{self.first.model}-{self.first.dtype}-{loop}"
        model = self.first.model + " with random weights" * bool(frame.random_weights.any())
        where = "the decode loop" if loop == DECODER else "transformers' loop"
        self.setting = f"{model}, {self.first.dtype}, {where}, {self.where}"
        self.checked = {record.backend: record for record in filter(passed, frame.record)}
        """Each backend's newest record that passed."""
        for name, record in self.checked.items():
            if record.coverage and not record.coverage.complete:  # It never goes by its bare name.
                self.labels[name] += " (partial)"

    def each_length(self, name: str) -> list[GenerateRecord | None]:
        return [task.of(name) for task in self.tasks.values()]


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.runs = [
            ModelRun(paper, same, loop)
            for same in groups(paper.frame(GenerateRecord), "model", "dtype").values()
            for loop in sorted({*same[same.backend != STOCK].loop}) or [TRANSFORMERS]
        ]

    def sections(self) -> Iterable[Section]:
        tables = [table for run in self.runs for table in _tables(run)]
        yield Section("Generation", tables, bars.drawings(map(_chart, self.runs), self.style))

    def findings(self) -> Iterable[Section]:
        runs = [run for run in self.runs if run.checked and not run.interpreted]
        if run := max(runs, key=lambda run: (len(run.checked), run.loop == DECODER), default=None):
            yield finding(self.paper, run, run.checked, run.loop)

    def macros(self) -> Macros:
        for run in () if self.paper.results.interpreted else self.runs:
            model = run.first.model.rstrip("/").rpartition("/")[2]
            setting = f"{model} {unusual(run.first.dtype, 'bfloat16')} {unusual(run.loop, DECODER)}"
            for one in (record for name in run.labels for record in run.each_length(name)):
                if passed(one):
                    words = f"tokens per second {one.backend} {setting} at {one.max_new_tokens}"
                    yield words, _speed(one)

    def files(self) -> Iterable[tuple[str, Any]]:
        # Of several models or dtypes, the newest takes the name.
        for record in sorted(self.paper.results.of(GenerateRecord), key=lambda record: record.run):
            yield f"infer_{record.max_new_tokens}_{record.backend}.json", record.stored()

    def duels(self) -> Duels:
        for run in self.runs:
            for length, task in run.tasks.items():
                yield from task.duels(f"{run.name}, {length} tokens", run.labels)


def _tables(run: ModelRun) -> Iterator[Table]:
    yield _throughput(run)
    if len(run.labels) > 1 and not run.interpreted:
        yield _ratios(run)
    if any(one.prefill_seconds for task in run.tasks.values() for one in task.records.values()):
        yield _phases(run)


def _throughput(run: ModelRun) -> Table:
    unit = "Interpreter tokens/s" if run.interpreted else "Tokens/s"
    headers = ["Backend", *under(unit, (f"{length} new" for length in run.tasks))]
    headers += [*under("Logit error (limit)", ["largest", "RMS"]), "Same top token"]
    rows = [
        [label, *(cell(one, _speed) for one in run.each_length(name)), *_agreement(run, name)]
        for name, label in run.labels.items()
    ]
    if any(record.share_on_backend is not None for record in run.checked.values()):
        headers.append("Device time on the backend")
        for row, name in zip(rows, run.labels, strict=True):
            share = getattr(run.checked.get(name), "share_on_backend", None)
            row.append(None if share is None else Number(share, ".0%"))
    notes = [
        f"Greedy generation ({run.setting}).",
        INTERPRETER_NOTE if run.interpreted else "Medians for one sequence, prefill included.",
        "Logits are compared with the stock model's in a wider dtype, through prefill and cached "
        "steps.",
        *_positions(run),
        *_what_stays(run),
        *["The stock model runs in transformers' loop."] * (STOCK in run.labels),
    ]
    return Table(f"generation-{run.name}", " ".join(notes), headers, [rows])


def _speed(record: GenerateRecord) -> Number:
    return Number(record.tokens_per_second)


def _agreement(run: ModelRun, name: str) -> list[Text]:
    if not (record := run.checked.get(name)):
        return [None] * 3
    logits = record.logits
    pairs = (logits.error.max, logits.limits.max), (logits.error.rms, logits.limits.rms)
    errors = [(Number(error, ".1e"), " (", Number(limit, ".1e"), ")") for error, limit in pairs]
    return [*errors, Number(logits.top_token_agreement, ".1%")]


def _positions(run: ModelRun) -> list[str]:
    counts = sorted({one.logits.positions for one in run.checked.values() if one.logits.positions})
    return [f"The top token is compared at {' or '.join(map(str, counts))} positions."] * any(
        counts
    )


def _what_stays(run: ModelRun) -> list[str]:
    """A sentence for each set of backends that leave the same modules."""
    leavers: dict[str, list[str]] = {}
    for name, label in run.labels.items():
        if (record := run.checked.get(name)) and record.coverage and record.coverage.left:
            leavers.setdefault(listed(record.coverage.left), []).append(label)
    sentence = "Under {}, these stay stock PyTorch: {}."
    return [sentence.format(", ".join(labels), left) for left, labels in leavers.items()]


def _ratios(run: ModelRun) -> Table:
    headers = ["Throughput of", "over that of", *(f"{length} new tokens" for length in run.tasks)]
    rows = [
        [run.labels[one], run.labels[other], *run.speedups(one, over=other)]
        for one, other in itertools.combinations(run.labels, 2)
    ]
    caption = f"Ratios of generation throughput ({run.setting}). {RATIO_NOTE}"
    timed = (one for task in run.tasks.values() for one in task.records.values() if passed(one))
    caption += " A single run has no interval." * any(len(one.samples) == 1 for one in timed)
    return Table(f"generation-ratios-{run.name}", caption, headers, [rows], left="ll")


def _phases(run: ModelRun) -> Table:
    def figure(name: str, scale: float, spec: str, record: GenerateRecord) -> Text:
        return None if (value := getattr(record, name)) is None else Number(scale * value, spec)

    def row(record: GenerateRecord) -> Row:
        figures = (cell(record, functools.partial(figure, *column)) for column in _PHASES.values())
        return [run.labels[record.backend], record.max_new_tokens, *figures]

    blocks = [list(map(row, filter(None, map(t.of, run.labels)))) for t in run.tasks.values()]
    caption = (
        f"The phases of generation ({run.setting}). Start-up compiles, tunes and captures; what an "
        "earlier length has compiled is not compiled again. GB/s counts the weights and the cached "
        "keys and values that a step must read, and the ceiling is a 1 GiB copy. The overhead is "
        f"over the weights and the cache.{_bases(run)}"
    )
    return Table(f"phases-{run.name}", caption, ["Backend", "New tokens", *_PHASES], blocks)


def _bases(run: ModelRun) -> str:
    """What the phases' percentages are of."""
    records = [one for task in run.tasks.values() for one in filter(passed, task.records.values())]
    ceilings = [
        one.bytes_per_second / one.share_of_ceiling / 1e9
        for one in records
        if one.bytes_per_second and one.share_of_ceiling
    ]
    held = [
        (one.weight_bytes + one.cache_bytes) / 1e9
        for one in records
        if one.weight_bytes and one.cache_bytes
    ]
    text = f" Those take {extent(held, '.2f')} GB." if held else ""
    return text + (f" The copy reached {extent(ceilings, '.0f')} GB/s." if ceilings else "")


def _chart(run: ModelRun) -> bars.Chart:
    def speeds(name: str) -> list[float | str]:
        return [bars.bar(one, lambda r: r.tokens_per_second) for one in run.each_length(name)]

    series = [bars.Series(run.marked(name), name, speeds(name)) for name in run.labels]
    axis = f"Tokens/s. {INTERPRETER_NOTE}" if run.interpreted else "Tokens/s (more is better)"
    name = f"generation_{slug(run.first.model)}_{run.first.dtype}_{run.loop}"
    lengths = [f"{length} new tokens" for length in run.tasks]
    return bars.Chart(name, f"Greedy generation ({run.setting})", axis, lengths, series)
