"""The appendix's opening: the geometric means, what did not pass, and the method."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Iterator

from dslbench.report.chapter import OPENING, Chapter, Headline, Section
from dslbench.report.paper import Paper, groups
from dslbench.report.tables import INTERPRETER_NOTE, Row, Table, under
from dslbench.report.text import Bold, Number, Text, listed, over_tasks, without_interval
from dslbench.results import frames
from dslbench.results.names import UNSUPPORTED
from dslbench.results.provenance import facts_of
from dslbench.results.records import passed
from dslbench.results.store import Results

_COVERAGE_WIDTH = 52
_BRIEF = (
    "Without a GPU, the backends that come with dslbench pass a shorter list of trials before they "
    "are timed: one call on sliced tensors. Any other passes all, as in dslbench check."
)
_METHOD = (
    "Tiers. An operator's plain kernel is the same algorithm in every DSL. A tuned path uses "
    "whatever its DSL can do, and leaves other inputs to the plain kernel. All DSLs share one "
    "tuner, one budget of candidates and one timer. A DSL's own search runs only in the "
    "experiment search.",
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
    lines = [line for chapter in chapters for lines in chapter.headlines() for line in lines]
    yield Section("All means", _means(paper, lines), paragraphs=_notes(results), place=OPENING)
    yield Section("Cases without a result", paragraphs=list(_problems(results)), place=OPENING + 1)
    yield Section("Setup and method", [_setup(results)], paragraphs=_METHOD, place=OPENING + 2)


def unavailable(results: Results) -> dict[str, str]:
    """The backends that a run wanted and could not use, and why, unless another measured them."""
    wanted = dict(pair for run in results.runs for pair in run.settings.get("unavailable", ()))
    measured = {record.backend for record in results.records.values()}
    return {name: reason for name, reason in wanted.items() if name not in measured}


def absences(results: Results) -> list[str]:
    return [
        f"The backend {name} is in no table: {why}." for name, why in unavailable(results).items()
    ]


def _notes(results: Results) -> list[str]:
    statuses = Counter(record.status for record in results.records.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    notes = [f"Measured on {results.where}. Records: {counts or 'none'}."]
    notes += [INTERPRETER_NOTE, _BRIEF] * results.interpreted
    notes += dict.fromkeys(text for run in results.runs for text in run.environment.caveats())
    warnings = dict.fromkeys(text for run in results.runs for text in run.warnings)
    notes += [f"A run warned: {text} Its times may be too long." for text in warnings]
    return [*notes, *absences(results)]


def _means(paper: Paper, lines: list[Headline]) -> list[Table]:
    """A row for each backend, so that more of them make it longer and not wider."""
    unit = next((line.unit for line in lines if line.sizes), "")

    def figures(line: Headline, name: str) -> Row:
        mean, size = line.ratios.get(name), line.sizes.get(name)
        code = [Number(size, ".2f") if size else None] * bool(unit)
        worst = without_interval(mean and mean.worst)
        return [paper.labels[name], mean, over_tasks(mean), worst, *code]

    def rows(line: Headline) -> list[Row]:
        titles: list[Text] = [Bold(f"{line.tasks}, {line.tier}: {line.cases}")]
        titles += textwrap.wrap(line.coverage, _COVERAGE_WIDTH)
        own = [figures(line, name) for name in paper.labels if line.ratios.get(name)]
        pairs = itertools.zip_longest(titles, own, fillvalue="") if own else ()
        return [[title, *(cells or [""] * len(own[0]))] for title, cells in pairs]

    caption = (
        f"Geometric means of the speed-up over {paper.baseline_label}, on {paper.results.where}. "
        "A backend has a mean only if it passed every case. The interval over rounds holds the "
        "noise of timing, and the one over five or more tasks how far the mean hangs on their "
        "choice. Both are at 95%, and ≈ marks a tie, within 2%."
    )
    headers = ["Tasks", "Backend", *under("Speed-up", ["mean, over rounds", "over tasks", "worst"])]
    if unit:
        headers.append(("Code ÷", paper.labels[unit]))
        caption += " Code is the mean of the ratios in tokens of kernel and launch."
    sections = list(filter(None, map(rows, lines)))
    return [Table("summary", caption, headers, sections, "ll")] if sections else []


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
            cases = listed(sorted(set(same.case)), room=600)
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
