"""A comparison of two runs, as LaTeX and as text for a terminal."""

from collections import Counter

from dslbench.report import markdown
from dslbench.report.comparing import Comparison
from dslbench.report.fitting import Page
from dslbench.report.latex import Table, document, escape
from dslbench.report.statistics import Ratio
from dslbench.results import Record, key_of

_LONGEST_NAME = 80


def comparison_document(comparison: Comparison) -> str:
    return document(_tables(comparison), Page(), _notes(comparison))


def comparison_text(comparison: Comparison) -> str:
    """The verdict comes last, where a terminal leaves it in sight."""
    parts = [*map(_aligned, reversed(_tables(comparison)))]
    return "\n\n".join([*parts, "\n".join(map(markdown.as_text, _notes(comparison)))])


def _aligned(table: Table) -> str:
    rows = [[title for _, title in table.headers], *(row for s in table.sections for row in s)]
    rows = [list(map(markdown.as_text, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([markdown.as_text(table.caption), *lines])


def _notes(comparison: Comparison) -> list[str]:
    changes = Counter(change.verdict for change in comparison.changes)
    verdicts = Counter(ranking.verdict for ranking in comparison.rankings)
    others = "".join(f"; {n} {verdict}" for verdict, n in verdicts.items() if verdict != "holds")
    notes = [
        f"Of {len(comparison.changes)} cases, B is faster in {changes['faster']} and slower in "
        f"{changes['slower']}. {len(comparison.lost)} more passed in A alone.",
        "{} cases are only in A, and {} only in B.".format(*comparison.only),
        f"Of {verdicts.total()} rankings of two backends, {verdicts['holds']} hold{others}.",
    ]
    return notes if comparison.differences else [*notes, "The environments are the same."]


def _tables(comparison: Comparison) -> list[Table]:
    names = {name: escape(label) for name, label in comparison.labels.items()}
    environment = [
        [escape(name), *map(_short, both)] for name, both in comparison.differences.items()
    ]
    means = [[names[name], str(n), _ratio(mean)] for name, (n, mean) in comparison.means().items()]
    rankings = [
        [
            _short(duel.case),
            rf"{names[duel.one]} $\div$ {names[duel.other]}",
            ranking.verdict,
            f"{ranking.a.value:.2f}",
            f"{ranking.b.value:.2f}",
        ]
        for ranking in comparison.rankings
        for duel in [ranking.duel]
        if ranking.verdict != "holds" or duel.covered
    ]
    cases = [[_name(c.record), c.verdict, _ratio(c.speed)] for c in comparison.changes]
    cases += [[_name(record), escape(record["status"]), "--"] for record in comparison.lost]
    tables = (
        _table("environment", "What differs between A and B.", "Fact A B", environment, "l"),
        _table("means", "Geometric means of B's speed over A's.", "Backend Cases Speed", means),
        _table(
            "rankings",
            r"One backend's speed over another's, for the means and for each case whose ranking "
            r"has changed. Within 2\% is a tie.",
            "Case Backends Verdict A B",
            rankings,
            "lll",
        ),
        _table(
            "cases",
            r"B's speed over A's, with the 95\% bootstrap interval. A case has changed if all of "
            r"that lies beyond 2\%.",
            "Case Verdict Speed",
            cases,
            "ll",
        ),
    )
    return [table for table in tables if table.sections[0]]


def _table(name: str, caption: str, titles: str, rows: list[list[str]], left: str = "l") -> Table:
    return Table(f"comparison-{name}", caption, [("", t) for t in titles.split()], [rows], left)


def _ratio(ratio: Ratio) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(ratio.value, *ratio.interval)


def _name(record: Record) -> str:
    """An operator goes by its set of sizes, which is shorter than its shapes."""
    if record["experiment"] == "ops":
        record = record | {"task": record["size"]}
    return _short(key_of(record))


def _short(text: str) -> str:
    half = _LONGEST_NAME // 2
    if len(text) <= _LONGEST_NAME:
        return escape(text)
    return rf"{escape(text[:half])}$\dots${escape(text[-half:])}"
