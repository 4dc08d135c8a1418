"""Whether the DSLs' order by code size depends on the metric, or on what is counted."""

from collections.abc import Callable, Iterator

from dslbench.experiments.code import CodeRecord
from dslbench.experiments.code.anatomy import is_kernel
from dslbench.experiments.code.metrics import count_tokens
from dslbench.experiments.code.sizes import CodeSet, Total
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import Number, bold_if

Size = Callable[[CodeRecord], float]


def _kernel_tokens(record: CodeRecord, helpers: bool = True) -> int:
    kernels = filter(is_kernel, record.counted)
    return sum(count_tokens(piece.source) for piece in kernels if helpers or not piece.helper)


# In each, less is better.
_SIZES: dict[str, Size] = {
    "Tokens": lambda record: record.metrics.tokens,
    "Tokens, no helpers": lambda record: record.metrics.own_tokens,
    "Tokens, no launch code": _kernel_tokens,
    "Tokens, neither": lambda record: _kernel_tokens(record, helpers=False),
    "LOC": lambda record: record.metrics.loc,
    "LLOC": lambda record: record.metrics.lloc,
    "SLOC": lambda record: record.metrics.sloc,
    "Cyclomatic complexity": lambda record: record.metrics.cyclomatic,
    "Halstead volume": lambda record: record.metrics.volume,
    "Halstead difficulty": lambda record: record.metrics.difficulty,
    "Maintainability index": lambda record: -record.metrics.maintainability,
}


def ranking_tables(sets: list[CodeSet]) -> Iterator[Table]:
    return (_table(code, total) for code in sets for total in code.totals if len(total.records) > 1)


def _written(value: float) -> int | Number:
    return value if isinstance(value, int) else Number(value, digits=4)


def _order(records: dict[str, CodeRecord], size: Size) -> dict[str, int]:
    """By DSL, how many others are smaller."""
    sizes = {dsl: size(record) for dsl, record in records.items()}
    return {dsl: sum(other < own for other in sizes.values()) for dsl, own in sizes.items()}


def _table(code: CodeSet, total: Total) -> Table:
    operators = [{dsl: code.operators[op][dsl] for dsl in total.records} for op in total.operators]
    tokens = _SIZES["Tokens"]
    rows, changed = list[Row](), []
    for title, size in _SIZES.items():
        order = _order(total.records, size)
        same = order == _order(total.records, tokens)
        alike = sum(_order(records, size) == _order(records, tokens) for records in operators)
        texts = {dsl: _written(abs(size(record))) for dsl, record in total.records.items()}
        tied = not any(order.values())
        changed += [] if same or tied else [title]
        cells = (bold_if(not (order[dsl] or tied), text) for dsl, text in texts.items())
        agreement = "yes" if same else "tie" if tied else "no"
        rows.append([title, *cells, agreement, f"{alike} of {len(operators)}"])
    verdict = f"changes with: {'; '.join(changed)}" if changed else "is the same in every row"
    caption = (
        f"Totals of {len(operators)} operators ({code.direction}, {code.tier} tier), with the "
        "best in bold. Launch code is all that runs on the host. The order of the totals "
        f"{verdict}."
    )
    headers = ["Metric", *under("Total", map(code.labels.get, total.records))]
    headers += under("Same order as by tokens", ["in total", "operators"])
    return Table(f"ranking-{code.name}-{len(operators)}", caption, headers, [rows[:4], rows[4:]])
