"""Whether the DSLs' order by code size depends on the metric, or on what is counted."""

from collections.abc import Callable, Iterator, Mapping

from dslbench.experiments.code import KERNEL, CodeRecord
from dslbench.experiments.code.metrics import tokens_in
from dslbench.experiments.code.sizes import CodeSet, Total
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import Number, bold_if

Size = Callable[[CodeRecord], float | None]


def _own_kernel_tokens(record: CodeRecord) -> int:
    return tokens_in(one for one in record.counted if one.part == KERNEL and not one.helper)


# In each, less is better.
_SIZES: dict[str, Size] = {
    "Tokens": lambda record: record.metrics.tokens,
    "Tokens, no runtime": lambda record: record.net.tokens,
    "Tokens, no helpers": lambda record: record.net.own_tokens,
    "Tokens, no launch code": lambda record: record.net.kernel_tokens,
    "Tokens, neither": _own_kernel_tokens,
    "LOC": lambda record: record.net.loc,
    "LLOC": lambda record: record.net.lloc,
    "SLOC": lambda record: record.net.sloc,
    "Cyclomatic complexity": lambda record: record.net.cyclomatic,
    "Halstead volume": lambda record: record.net.volume,
    "Halstead difficulty": lambda record: record.net.difficulty,
    "Maintainability index": lambda record: (index := record.net.maintainability) and -index,
}
_HEADLINE = _SIZES["Tokens, no runtime"]
METRICS = [title for title, size in _SIZES.items() if size is not _HEADLINE]


def ranking_tables(sets: list[CodeSet]) -> Iterator[Table]:
    return (_table(code, total) for code in sets for total in code.totals if len(total.records) > 1)


def dissenters(total: Total) -> list[str]:
    """The metrics by which the totals have another order than by their kernel and launch."""
    sizes = {title: _sizes(total.records, _SIZES[title]) for title in METRICS}
    headline = _sizes(total.records, _HEADLINE)
    return [title for title, own in sizes.items() if not _agree(own, headline)]


def _written(value: float) -> int | Number:
    return value if isinstance(value, int) else Number(value, digits=4)


def _sizes(records: Mapping[str, CodeRecord], size: Size) -> dict[str, float]:
    """Of the DSLs whose languages have this metric."""
    return {dsl: own for dsl, record in records.items() if (own := size(record)) is not None}


def _order(sizes: Mapping[str, float]) -> dict[str, int]:
    """By DSL, how many others are smaller."""
    return {dsl: sum(other < own for other in sizes.values()) for dsl, own in sizes.items()}


def _agree(sizes: Mapping[str, float], headline: Mapping[str, float]) -> bool:
    return _order(sizes) == _order({dsl: headline[dsl] for dsl in sizes})


def _table(code: CodeSet, total: Total) -> Table:
    dsls = list(total.records)
    operators = [{dsl: code.operators[op][dsl] for dsl in dsls} for op in total.operators]
    means = {dsl: code.sizes.mean(total.operators, dsl, code.tier) or 0 for dsl in dsls}
    unit = code.sizes.unit if code.sizes.unit in dsls else dsls[0]
    ratios = {dsl: round(mean / means[unit], 6) for dsl, mean in means.items()}

    def cells(sizes: Mapping[str, float], write: Callable[[float], int | Number]) -> Row:
        order = _order(sizes)
        best = [dsl for dsl in sizes if not order[dsl] and any(order.values())]
        return [bold_if(d in best, write(abs(sizes[d]))) if d in sizes else None for d in dsls]

    title = f"Kernel and launch ÷ {code.labels[unit]}"
    headline: Row = [title, *cells(ratios, lambda ratio: Number(ratio, ".2f")), "", ""]
    rows, changed = list[Row](), []
    for title, size in _SIZES.items():
        sizes = _sizes(total.records, size)
        alike = sum(_agree(_sizes(one, size), _sizes(one, _HEADLINE)) for one in operators)
        agreement = (
            "yes" if _agree(sizes, ratios) else "no" if len({*sizes.values()}) > 1 else "tie"
        )
        changed += [title] * (agreement == "no")
        verdicts = [agreement, f"{alike} of {len(operators)}"] if len(sizes) > 1 else [None, None]
        rows.append([title, *cells(sizes, _written), *verdicts])
    verdict = f"changes with: {'; '.join(changed)}" if changed else "is the same in every row"
    caption = (
        f"Code size of {len(operators)} operators ({code.direction}, {code.tier} tier), with the "
        "best in bold. The first row is the geometric mean of the operators' ratios in tokens, and "
        "the others are totals. Only the first total counts the runtime, once. Launch code is all "
        f"that runs on the host. The order {verdict}."
    )
    headers = ["Metric", *under("Size", map(code.labels.get, dsls))]
    headers += under("Same order as the first row", ["in total", "operators"])
    sections = [[headline], rows[:5], rows[5:]]
    return Table(f"ranking-{code.name}-{len(operators)}", caption, headers, sections)
