"""Whether the DSLs' order by code size depends on the metric, or on what is counted."""

from collections.abc import Callable, Iterator

from dslbench.metrics.anatomy import is_kernel
from dslbench.metrics.measure import count_tokens
from dslbench.report.code_views import CodeSet, Total
from dslbench.report.latex import Table, bold, escape, number
from dslbench.results import Record

Size = Callable[[Record], float]


def _stored(metric: str, sign: int = 1) -> Size:
    return lambda record: sign * record["metrics"][metric]


def _kernel_tokens(helpers: bool) -> Size:
    return lambda record: sum(
        count_tokens(piece["source"])
        for piece in record["counted"]
        if is_kernel(piece) and (helpers or not piece["helper"])
    )


# In each, less is better.
_SIZES: dict[str, Size] = {
    "Tokens": _stored("tokens"),
    "Tokens, no helpers": _stored("own_tokens"),
    "Tokens, no launch code": _kernel_tokens(helpers=True),
    "Tokens, neither": _kernel_tokens(helpers=False),
    "LOC": _stored("loc"),
    "LLOC": _stored("lloc"),
    "SLOC": _stored("sloc"),
    "Cyclomatic complexity": _stored("cyclomatic"),
    "Halstead volume": _stored("volume"),
    "Halstead difficulty": _stored("difficulty"),
    "Maintainability index": _stored("maintainability", sign=-1),
}


def ranking_tables(sets: list[CodeSet]) -> Iterator[Table]:
    for code in sets:
        for total in code.totals:
            if len(total.records) > 1:
                yield _table(code, total)


def _written(value: float) -> str:
    return str(value) if isinstance(value, int) else number(value, 4)


def _order(records: dict[str, Record], size: Size) -> dict[str, int]:
    """By DSL, how many others are smaller."""
    sizes = {dsl: size(record) for dsl, record in records.items()}
    return {dsl: sum(other < own for other in sizes.values()) for dsl, own in sizes.items()}


def _table(code: CodeSet, total: Total) -> Table:
    operators = [{dsl: code.operators[op][dsl] for dsl in total.records} for op in total.operators]
    tokens = _SIZES["Tokens"]
    rows, changed = [], []
    for title, size in _SIZES.items():
        order = _order(total.records, size)
        same = order == _order(total.records, tokens)
        alike = sum(_order(records, size) == _order(records, tokens) for records in operators)
        texts = {dsl: _written(abs(size(record))) for dsl, record in total.records.items()}
        tied = not any(order.values())
        changed += [] if same or tied else [title]
        cells = (text if order[dsl] or tied else bold(text) for dsl, text in texts.items())
        agreement = "yes" if same else "tie" if tied else "no"
        rows.append([title, *cells, agreement, f"{alike} of {len(operators)}"])
    verdict = f"changes with: {'; '.join(changed)}" if changed else "is the same in every row"
    caption = (
        f"Totals of {len(operators)} operators ({code.direction}, {code.tier} tier), with the "
        "best in bold. Launch code is all that runs on the host. The order of the totals "
        f"{verdict}."
    )
    headers = [("", "Metric"), *(("Total", escape(code.labels[dsl])) for dsl in total.records)]
    headers += [("Same order as by tokens", title) for title in ("in total", "operators")]
    return Table(f"ranking-{code.name}-{len(operators)}", caption, headers, [rows[:4], rows[4:]])
