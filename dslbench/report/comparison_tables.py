"""A comparison of two runs, as LaTeX and as text for a terminal."""

from collections import Counter
from collections.abc import Sequence

from dslbench.report.comparison import Comparison
from dslbench.report.fitting import Page
from dslbench.report.latex import document
from dslbench.report.statistics import Ratio
from dslbench.report.tables import Row, Table
from dslbench.report.terminal import aligned, plain
from dslbench.report.text import Number, Text, brackets

_LONGEST_NAME = 80


def comparison_document(comparison: Comparison) -> str:
    return document(_tables(comparison), Page(), _notes(comparison))


def comparison_text(comparison: Comparison) -> str:
    """The verdict comes last, where a terminal leaves it in sight."""
    tables = reversed(_tables(comparison))
    parts = (f"{plain(t.caption)}\n{aligned([t.headers, *t.rows])}" for t in tables)
    return "\n\n".join([*parts, "\n".join(_notes(comparison))])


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
    names, changes = comparison.labels, comparison.changes
    environment = [[name, *map(_short, both)] for name, both in comparison.differences.items()]
    means = [[names[name], n, _ratio(mean)] for name, (n, mean) in comparison.means().items()]
    rankings = [
        [_short(duel.case), f"{names[duel.one]} ÷ {names[duel.other]}", ranking.verdict]
        + [Number(ratio.value, ".2f") for ratio in (ranking.a, ranking.b)]
        for ranking in comparison.rankings
        for duel in [ranking.duel]
        if ranking.verdict != "holds" or duel.covered
    ]
    cases: list[Row] = [[_short(c.record.title), c.verdict, _ratio(c.speed)] for c in changes]
    cases += [[_short(record.title), record.status, None] for record in comparison.lost]
    of_rankings = (
        "One backend's speed over another's, for the means and for each case whose ranking has "
        "changed. Within 2% is a tie."
    )
    of_cases = (
        "B's speed over A's, with the 95% interval. A case has changed if all of that "
        "lies beyond 2%."
    )
    tables = (
        _table("environment", "What differs between A and B.", "Fact A B", environment),
        _table("means", "Geometric means of B's speed over A's.", "Backend Cases Speed", means),
        _table("rankings", of_rankings, "Case Backends Verdict A B", rankings, "lll"),
        _table("cases", of_cases, "Case Verdict Speed", cases, "ll"),
    )
    return [table for table in tables if table.rows]


def _table(name: str, caption: str, titles: str, rows: Sequence[Row], left: str = "l") -> Table:
    return Table(f"comparison-{name}", caption, titles.split(), [rows], left)


def _ratio(ratio: Ratio) -> Text:
    return Number(ratio.value, ".3f"), *brackets(ratio, 3)


def _short(text: str) -> str:
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"
