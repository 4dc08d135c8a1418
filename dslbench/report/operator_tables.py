"""The operators' times, ratios, rates, overheads and errors."""

import functools
import math
import re
from collections.abc import Callable

from dslbench.report.latex import (
    MISSING,
    RATIO_NOTE,
    Table,
    bold,
    cell,
    escape,
    microseconds,
    number,
    ratio_cell,
)
from dslbench.report.statistics import TIE, Ratio, geometric_mean, seconds
from dslbench.report.views import INTERPRETER_NOTE, Suite, Task, compare, coverages
from dslbench.results import DENSE, FLASH, YARDSTICKS, Record, memory_bound, passed
from ops import BASELINE, TIERS

Show = Callable[[Task, Record], str]
Extra = tuple[str, Callable[[Task], str]]
"""A column after the operator's name: its title, and its cell for a task."""

# Each yardstick's name, and what its table shows.
_AGAINST = {
    DENSE: ("Dense", "The tuned sparse operators, with their zeros, against PyTorch's dense ones"),
    FLASH: ("FlashAttention-2", "Tuned attention against PyTorch's FlashAttention-2 back end"),
}


def operator_tables(suite: Suite, code: list[Record]) -> list[Table]:
    if suite.interpreted:
        return [_interpreter_times(suite), _errors(suite)]
    tiers = [tier for tier in reversed(TIERS) if any(tier in column for column in suite.columns)]
    comparisons = [_ratios(suite, tier, code) for tier in tiers if _pairs(suite)]
    for yardstick in YARDSTICKS:
        if any(task.yardsticks[yardstick] for task in suite.tasks):
            comparisons.append(_against(suite, yardstick))
    if any(task.copy for task in suite.tasks):
        comparisons.append(_against_copy(suite))
    overheads = [_host_times(suite), _first_calls(suite)]
    return [_times(suite), *comparisons, _rates(suite), *overheads, _errors(suite)]


def _grid(
    suite: Suite, name: str, title: str, notes: str, show: Show, extra: Extra | None = None
) -> Table:
    """A row for each task, and a column for each backend's variant."""
    extras = [extra] if extra else []
    headers = [("", "Operator"), *(("", heading) for heading, _ in extras)]
    headers += [(escape(suite.labels[backend]), variant) for backend, variant in suite.columns]
    rows = [
        [escape(task.operator), *(text(task) for _, text in extras)]
        + [
            cell(task.records.get(column), functools.partial(show, task))
            for column in suite.columns
        ]
        for task in suite.tasks
    ]
    caption = f"{title} ({escape(suite.setting)}). {notes}"
    return _table(suite, name, caption, headers, [rows], left="l" * (1 + len(extras)))


def _table(
    suite: Suite,
    name: str,
    caption: str,
    headers: list[tuple[str, str]],
    sections: list[list[list[str]]],
    left: str = "l",
) -> Table:
    return Table(f"{name}-{suite.name}", caption, headers, sections, left)


def _shapes(task: Task) -> str:
    """Each distinct shape once, and no more of them than fit a page."""
    found = dict.fromkeys(re.findall(r"\(([\d, ]*)\)", task.name))
    shapes = [r"$\times$".join(re.findall(r"\d+", shape)) for shape in found]
    return ", ".join(shapes if len(shapes) <= 4 else [*shapes[:3], r"\dots"])


def _times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        fastest = min(seconds(other) for other in task.records.values() if passed(other))
        text = microseconds(record)
        return bold(text) if seconds(record) <= (1 + TIE) * fastest else text

    notes = r"Medians, with a cold L2 cache. The fastest is bold, with all that are within 2\%."
    compiled = (task.records.get((BASELINE, "compiled")) for task in suite.tasks)
    if modes := sorted({record["compile_mode"] for record in compiled if record}):
        notes += f" The mode of torch.compile is {' or '.join(modes)}."
    return _grid(suite, "times", r"Device time in $\mu$s", notes, show, ("Shapes", _shapes))


def _interpreter_times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        return number(1e3 * seconds(record))

    title = "Interpreter time in ms"
    return _grid(suite, "times", title, INTERPRETER_NOTE, show, ("Shapes", _shapes))


def _rates(suite: Suite) -> Table:
    def bound(record: Record) -> tuple[str, str, float]:
        """What takes longer at the ceilings, moving the bytes or the arithmetic, and its unit."""
        return ("bytes", "GB/s", 1e9) if memory_bound(record) else ("flops", "TFLOP/s", 1e12)

    def first(task: Task) -> Record | None:
        return next(filter(passed, task.records.values()), None)

    def show(task: Task, record: Record) -> str:
        work, _, scale = bound(first(task) or record)
        rate = record[work] / seconds(record)
        share = rate / record["ceilings"][f"{work}_per_second"]
        return rf"{number(rate / scale)} ({100 * share:.0f}\%)"

    def unit(task: Task) -> str:
        return cell(first(task), lambda record: bound(record)[1])

    notes = (
        "In brackets is the share of the ceiling measured in the same run: a 1 GiB copy, or "
        "cuBLAS on a large product."
    )
    return _grid(suite, "rates", "Throughput", notes, show, ("Unit", unit))


def _host_times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        return f"{1e6 * record['host_seconds']:.0f}"

    notes = "It is no part of the device time."
    return _grid(suite, "host", r"Host time of a call in $\mu$s", notes, show)


def _first_calls(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        text, searches = f"{record['first_call_seconds']:.1f}", record["tuning"]
        if not searches:
            return text
        tried = "+".join(str(search["candidates_tried"]) for search in searches)
        spent = sum(search["search_seconds"] for search in searches)
        cached = "$^c$" if any(search["from_cache"] for search in searches) else ""
        if all(search.get("shipped") for search in searches):
            cached = "$^s$"
        return f"{text}{cached} ({tried}; {spent:.1f})"

    notes = (
        "In brackets are the candidates tried for each kernel, and the seconds of that search; "
        "$^c$ marks a search that an earlier run made, and $^s$ one whose winner comes with "
        "dslbench. A kernel that is already compiled, by an earlier run "
        "or for another operator, is not compiled again."
    )
    return _grid(suite, "first-call", "First call in s, with compiling and tuning", notes, show)


def _errors(suite: Suite) -> Table:
    records = [record for task in suite.tasks for record in task.records.values() if passed(record)]
    limit = min((record["limits"]["rms"] for record in records), default=1e-3)
    exponent = math.floor(math.log10(limit)) - 1

    def show(task: Task, record: Record) -> str:
        return " / ".join(f"{record['error'][kind] / 10**exponent:.2f}" for kind in ("max", "rms"))

    def allclose(task: Task) -> str:
        checked = [record.get("allclose", {}) for record in task.records.values()]
        verdicts = [close for others in checked for close in others.values()]
        return ("yes" if all(verdicts) else "no") if verdicts else MISSING

    notes = (
        r"The error is $|y - r| / \max(|r|, \mathrm{rms}(r))$, where $r$ is PyTorch's result in a "
        "wider dtype. Close: every two backends pass allclose with rtol and atol 0.01."
    )
    title = f"Largest / RMS error in units of $10^{{{exponent}}}$"
    return _grid(suite, "errors", title, notes, show, ("Close", allclose))


def _pairs(suite: Suite) -> list[tuple[str, str]]:
    """Numerators and denominators that share a task: PyTorch over each DSL, then DSL over DSL."""
    pairs = [(BASELINE, dsl) for dsl in suite.dsls]
    pairs += [(b, a) for b in suite.dsls for a in suite.dsls[: suite.dsls.index(b)]]
    entered = [{backend for backend, _ in task.records} for task in suite.tasks]
    return [pair for pair in pairs if any(backends >= set(pair) for backends in entered)]


def _ratios(suite: Suite, tier: str, code: list[Record]) -> Table:
    """A tier's speed beside that same tier's size."""
    tiered = {backend for backend, variant in suite.columns if variant == tier} | {BASELINE}
    pairs = [pair for pair in _pairs(suite) if tiered >= set(pair)]
    sizes = {(r["operator"], r["backend"]): r for r in code if r["variant"] == tier}
    counted = [dsl for dsl in suite.dsls if any(dsl == backend for _, backend in sizes)]
    names = {backend: escape(label) for backend, label in suite.labels.items()}
    names[BASELINE] = "Best PyTorch"
    headers = [("", "Operator"), *(("Tokens", names[dsl]) for dsl in counted)]
    headers += [(rf"{names[above]} $\div$", names[below]) for above, below in pairs]

    rows, columns = [], [dict[str, Ratio]() for _ in pairs]
    for task in suite.tasks:
        ratios = [compare(task.of(a, tier), task.of(b, tier)) for a, b in pairs]
        tokens = [cell(sizes.get((task.operator, dsl)), _tokens) for dsl in counted]
        rows.append([escape(task.operator), *tokens, *map(ratio_cell, ratios)])
        for column, ratio in zip(columns, ratios, strict=True):
            column |= {task.name: ratio} if ratio else {}

    def mean_row(chosen: list[str]) -> list[str]:
        means = (
            geometric_mean([column[name] for name in chosen])
            if column.keys() >= {*chosen}
            else None
            for column in columns
        )
        title = (
            f"all {len(chosen)}" if len(chosen) == len(rows) else f"{len(chosen)} of {len(rows)}"
        )
        title = f"{len(core)} core" if chosen == core else title
        return [f"Geometric mean, {title}", *[""] * len(counted), *map(ratio_cell, means)]

    core = sorted(task.name for task in suite.tasks if task.core)
    scopes = [core] * bool(core) + [names for names in coverages(columns) if names != core]
    others = ", ".join(escape(task.operator) for task in suite.tasks if not task.core)
    caption = (
        f"Ratios of device time in the {tier} tier ({escape(suite.setting)}). Above 1, the "
        f"divisor is faster. Best PyTorch is the faster of eager and compiled. {RATIO_NOTE} "
        "A row of means covers the same tasks in every column: the core ones, or else all those "
        "that have a ratio in each of its columns."
    )
    if core and others:
        caption += f" The core tasks leave out {others}."
    return _table(suite, f"ratios-{tier}", caption, headers, [rows, list(map(mean_row, scopes))])


def _against(suite: Suite, yardstick: str) -> Table:
    name, title = _AGAINST[yardstick]
    headers = [("", "Operator"), ("", rf"{name}, in $\mu$s")]
    headers += [("Speed-up over it", escape(label)) for label in suite.labels.values()]
    rows = [
        [escape(task.operator), cell(beside, microseconds)]
        + [ratio_cell(compare(beside, task.of(backend, "tuned"))) for backend in suite.labels]
        for task in suite.tasks
        if (beside := task.yardsticks[yardstick])
    ]
    caption = f"{title} ({escape(suite.setting)}). {RATIO_NOTE}"
    return _table(suite, f"against-{yardstick}", caption, headers, [rows])


def _against_copy(suite: Suite) -> Table:
    headers = [("", "Operator"), ("", r"Copy, in $\mu$s")]
    headers += [(r"Copy $\div$", escape(label)) for label in suite.labels.values()]
    rows = [
        [escape(task.operator), microseconds(task.copy)]
        + [ratio_cell(task.against_copy(backend)) for backend in suite.labels]
        for task in suite.tasks
        if task.copy
    ]
    caption = (
        "The tuned memory-bound operators, and the best PyTorch, against a copy that reads plus "
        f"writes as many bytes ({escape(suite.setting)}). {RATIO_NOTE}"
    )
    return _table(suite, "against-copy", caption, headers, [rows])


def _tokens(record: Record) -> str:
    return str(record["metrics"]["tokens"])
