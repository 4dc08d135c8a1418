"""The report's opening: the geometric means, what did not pass, and the method."""

from collections import Counter

from dslbench.provenance import facts_behind
from dslbench.report.latex import RATIO_NOTE, Table, escape, ratio_cell
from dslbench.report.means import speedups
from dslbench.report.paper import Paper
from dslbench.report.sweep_views import Sweep
from dslbench.report.views import INTERPRETER_NOTE, Suite, baseline_name, group, labels
from dslbench.results import Record, Results, passed

_MOST_NAMED = 24


def headline(results: Results) -> list[str]:
    statuses = Counter(record["status"] for record in results.records.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    notes = [f"Measured on {results.where}. Records: {counts or 'none'}."]
    notes += [INTERPRETER_NOTE] * results.interpreted
    warnings = dict.fromkeys(text for run in results.runs for text in run.get("warnings", ()))
    notes += [f"A run warned: {text} Its times may be too long." for text in warnings]
    return [*map(escape, notes), *unavailable(results)]


def unavailable(results: Results) -> list[str]:
    """A backend that a run wanted and could not use, unless another run has measured it."""
    wanted = (
        pair for run in results.runs for pair in run.get("settings", {}).get("unavailable", ())
    )
    measured = {record["backend"] for record in results.records.values()}
    return [
        escape(f"The backend {name} is in no table: {reason}.")
        for name, reason in dict(wanted).items()
        if name not in measured
    ]


def summary_tables(paper: Paper) -> list[Table]:
    timed: list[Suite | Sweep] = [*paper.suites, *paper.sweeps]
    views = [view for view in timed if view.compared]
    if not views:
        return []
    names = labels(paper.results.records.values())
    rivals = [name for name in names if any(name in view.compared for view in views)]
    marks: dict[str, int] = {}

    def cases(title: str, coverage: str) -> str:
        return f"{title}$^{{{marks.setdefault(coverage, len(marks) + 1)}}}$"

    sections = [
        [
            [f"{suite.direction}, {suite.size}, {suite.dtype}", tier]
            + [cases(mean.title, mean.coverage)]
            + [ratio_cell(mean.ratios.get((suite.baseline, name))) for name in rivals]
            for tier in suite.tiers
            for mean in speedups(suite, tier)
        ]
        for suite in paper.suites
    ]
    sections.append(
        [
            [escape(f"{sweep.operator}, {sweep.direction}"), "tuned", f"{len(sweep.points)} shapes"]
            + [ratio_cell(sweep.mean_speedup(name)) for name in rivals]
            for sweep in paper.sweeps
            if sweep.compared
        ]
    )
    baseline = escape(baseline_name(names, views[0].baseline))
    caption = (
        f"Geometric means of the speed-up over {baseline}, on {escape(paper.results.where)}. A "
        f"mean is given only if the backend passed every case of its row. {RATIO_NOTE} "
    )
    caption += " ".join(f"$^{{{mark}}}${escape(text)}." for text, mark in marks.items())
    headers = [("", title) for title in ("Tasks", "Tier", "Cases")]
    headers += [("Speed-up", escape(names[name])) for name in rivals]
    return [Table("summary", caption, headers, list(filter(None, sections)), left="lll")]


def problems(results: Results) -> list[str]:
    """A paragraph for each backend and status, with its cases and their reasons."""
    records = [record for record in results.records.values() if not passed(record)]
    paragraphs = []
    for (status, label), rows in sorted(group(records, "status", "label").items()):
        if status == "unsupported":
            paragraphs.append(f"{label}, {status}: {_cases(rows)}.")
            continue
        reasons = group(({"reason": "no reason is on record"} | row for row in rows), "reason")
        paragraphs += [
            f"{label}, {status}: {_cases(same)}. {reason[:400]}"
            for (reason,), same in reasons.items()
        ]
    return list(map(escape, paragraphs))


def _cases(records: list[Record]) -> str:
    names = sorted({record.get("operator") or record["experiment"] for record in records})
    more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more


def setup_table(results: Results) -> Table:
    """A fact that differs between the runs behind the records has each of its values."""
    values = facts_behind(results, results.records.values())
    rows = [
        [escape(name) * (place == 0), escape(value)]
        for name, found in values.items()
        for place, value in enumerate(found)
    ]
    caption = "The hardware, versions and settings of the runs behind this report."
    return Table("setup", caption, [("", "Fact"), ("", "Value")], [rows], left="ll")


METHOD = (
    "Tiers. An operator's plain kernel is the same algorithm in every DSL. A tuned path uses "
    "whatever its DSL can do, and leaves other inputs to the plain kernel. All DSLs share one "
    "tuner, one budget of candidates and one timer. No DSL's own search is run.",
    "Checks. Each case is held against PyTorch in a wider dtype, on outputs that were filled with "
    "NaN, and its inputs must stay unchanged. A backend that fails has no time in any table.",
    "Times. On a GPU, device time is taken by CUDA events, with a cold L2 cache, and with calls "
    "queued behind a delay so that the host is no part of it. The backends take turns, in a new "
    "order each round. A time is the median of the rounds' medians. Ratios are paired by round, "
    "and their intervals come from a bootstrap over rounds. Generation and training go by the wall "
    "clock.",
    "Code. An operator's count covers its kernel, its launch, and every function of its backend "
    "that they reach. Tokens are Python's, less comments, layout and the host code's type hints. "
    "Imports, tuning tables, and the argument checks and allocation that all DSLs share are left "
    "out.",
)
