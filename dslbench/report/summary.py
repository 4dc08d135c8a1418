"""The report's opening: the geometric means, what did not pass, and the method."""

import itertools
from collections import Counter
from collections.abc import Iterator

from dslbench.report.chapter import OPENING, Chapter, Headline, Section
from dslbench.report.paper import Paper, groups
from dslbench.report.tables import INTERPRETER_NOTE, RATIO_NOTE, Row, Table, under
from dslbench.report.text import Number, Text, raised
from dslbench.results import frames
from dslbench.results.names import UNSUPPORTED
from dslbench.results.provenance import facts_of
from dslbench.results.records import passed
from dslbench.results.store import Results
from ops import BASELINE

_MOST_NAMED = 24
_BRIEF = (
    "Without a GPU, the backends that come with dslbench pass a shorter list of trials before they "
    "are timed: one call on sliced tensors. Any other passes all, as in dslbench check."
)
_METHOD = (
    "Tiers. An operator's plain kernel is the same algorithm in every DSL. A tuned path uses "
    "whatever its DSL can do, and leaves other inputs to the plain kernel. All DSLs share one "
    "tuner, one budget of candidates and one timer. No DSL's own search is run.",
    "Checks. A backend is timed only if it passes the trials of dslbench check, and the case "
    "itself, against PyTorch in a wider dtype and between guard bands. The timed calls get "
    "changing inputs, and are checked too. A backend that fails has no time in any table.",
    "Times. On a GPU, device time is taken by CUDA events, with a cold L2 cache, and with calls "
    "queued behind a delay so that the host is no part of it. The backends take turns, in a new "
    "order each round. A time is the median of the rounds' medians. Ratios are paired by round. "
    "Their intervals are the sign test's over rounds, or Student's with fewer than six. Generation "
    "and training go by the wall clock.",
    "Code. An operator's size is its kernel, which is the device code, plus its launch, which is "
    "its host code, with every helper that they reach. A backend's runtime is counted once, apart. "
    "Tokens are each language's own, less comments, layout and the host code's type hints. "
    "Imports, tuning tables, and the argument checks and allocation that all DSLs share are left "
    "out. Code that fails its check, or hands arithmetic to PyTorch, has no rank.",
)


def sections(paper: Paper, chapters: list[Chapter]) -> Iterator[Section]:
    results = paper.results
    blocks = [rows for chapter in chapters for rows in chapter.headlines() if rows]
    yield Section("Summary", _means(paper, blocks), paragraphs=_notes(results), place=OPENING)
    yield Section("Cases without a result", paragraphs=list(_problems(results)), place=OPENING + 1)
    yield Section("Setup and method", [_setup(results)], paragraphs=_METHOD, place=OPENING + 2)


def unavailable(results: Results) -> list[str]:
    """A backend that a run wanted and could not use, unless another run has measured it."""
    wanted = dict(pair for run in results.runs for pair in run.settings.get("unavailable", ()))
    measured = {record.backend for record in results.records.values()}
    absent = (name for name in wanted if name not in measured)
    return [f"The backend {name} is in no table: {wanted[name]}." for name in absent]


def _notes(results: Results) -> list[str]:
    statuses = Counter(record.status for record in results.records.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    notes = [f"Measured on {results.where}. Records: {counts or 'none'}."]
    notes += [INTERPRETER_NOTE, _BRIEF] * results.interpreted
    notes += dict.fromkeys(text for run in results.runs for text in run.environment.caveats())
    warnings = dict.fromkeys(text for run in results.runs for text in run.warnings)
    notes += [f"A run warned: {text} Its times may be too long." for text in warnings]
    return [*notes, *unavailable(results)]


def _means(paper: Paper, blocks: list[list[Headline]]) -> list[Table]:
    lines = list(itertools.chain(*blocks))
    if not (rivals := [name for name in paper.labels if any(name in one.ratios for one in lines)]):
        return []
    coverages = dict.fromkeys(line.coverage for line in lines if line.coverage)
    marks = {coverage: raised(place) for place, coverage in enumerate(coverages, start=1)}
    unit = next((line.unit for line in lines if line.sizes), "")
    counted = [
        dsl for dsl in paper.labels if dsl != unit and any(dsl in one.sizes for one in lines)
    ]

    def row(line: Headline) -> Row:
        cases = line.cases, marks.get(line.coverage, "")
        sizes = (Number(line.sizes[dsl], ".2f") if dsl in line.sizes else None for dsl in counted)
        return [line.tasks, line.tier, cases, *map(line.ratios.get, rivals), *sizes]

    baseline = "best " * (paper.baseline == BASELINE) + paper.labels[paper.baseline]
    caption: list[Text] = [
        f"Geometric means of the speed-up over {baseline}, on {paper.results.where}. A mean is "
        f"given only if the backend passed every case of its row. {RATIO_NOTE}"
    ]
    headers = ["Tasks", "Tier", "Cases", *under("Speed-up", map(paper.labels.get, rivals))]
    if counted:
        headers += under(f"Code ÷ {paper.labels[unit]}", map(paper.labels.get, counted))
        caption += [
            " Code is the geometric mean of the ratios in tokens of kernel and launch, "
            "over the same cases."
        ]
    caption += [(" ", mark, f"{coverage}.") for coverage, mark in marks.items()]
    return [Table("summary", caption, headers, [list(map(row, rows)) for rows in blocks], "lll")]


def _problems(results: Results) -> Iterator[str]:
    """A paragraph for each backend and status, with its cases and their reasons."""
    records = [record for record in results.records.values() if not passed(record)]
    frame = frames.by_record(records, results).assign(
        case=[getattr(record, "operator", record.experiment) for record in records],
        reason=[record.reason or "no reason is on record" for record in records],
    )
    frame.loc[frame.status == UNSUPPORTED, "reason"] = ""
    for (status, label), lost in groups(frame, "status", "label", sort=True).items():
        for reason, same in groups(lost, "reason").items():
            names = sorted(set(same.case))
            more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
            cases = ", ".join(names[:_MOST_NAMED]) + more
            yield f"{label}, {status}: {cases}. {reason[:400]}".strip()


def _setup(results: Results) -> Table:
    """A fact that differs between the runs behind the records has each of its values."""
    rows = [
        [name * (place == 0), value]
        for name, values in facts_of(results.behind(results.records.values())).items()
        for place, value in enumerate(values)
    ]
    caption = "The hardware, versions and settings of the runs behind this report."
    return Table("setup", caption, ["Fact", "Value"], [rows], left="ll")
