"""Write results.md, its figures and the README's table from the published results."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from docs.headlines import headlines
from docs.second_gpu import second_gpu
from dslbench.cases.catalog import all_cases
from dslbench.experiments import all_experiments, chapters, default_experiments, load_results
from dslbench.experiments.code import CodeRecord
from dslbench.experiments.code.command import count
from dslbench.experiments.search.report import Report as SearchReport
from dslbench.report import evaluation, figures
from dslbench.report.chapter import Chapter, Drawings, Section, joined
from dslbench.report.comparison import Comparison
from dslbench.report.documents import in_markdown
from dslbench.report.paper import Paper
from dslbench.report.tables import Table
from dslbench.report.text import Number
from dslbench.results.names import DIRECTIONS
from dslbench.results.store import Results
from dslbench.run.progress import TRIALS

DOCS = Path(__file__).parent
PUBLISHED = DOCS / "h100"
ON_AN_H200 = DOCS / "h200"

_MARK = "<!-- Written by `make docs`. -->"
_README_TABLE = re.compile(rf"(?<={_MARK}\n\n)(\|.*\n)+")
_OPENING = f"""{_MARK}

# Results

This is the [evaluation section](report.md#the-evaluation-section) that dslbench writes from
[`h100/results.json`](h100/results.json), and [some of its appendix](#in-detail). Code sizes are
those of the source as it stands. [Behind the results](analysis.md) says how the run was made,
what explains the figures, and what is not measured. The [glossary](method.md#glossary) has the
terms.

In a fresh checkout, `python evaluate_performance.py` writes [the whole report](report.md) from that
file, with the run's command in `repeat.sh`. `python evaluate_code.py` prints each operator's code
size."""
_DETAILS = re.compile(
    r"times-\w+-paper.*|host-float16-paper|against-\w+-\w+-paper.*|ratios-tuned-\w+-models.*"
    r"|phases-.*|training-.*|sweep-(?!memory).*|moe-(device|elapsed)-\w+-1024-.*"
    r"|ergonomics|ergonomics-mistakes|gather_speedups_.*|training_loss_gpt-down-.*"
)


class Pages(NamedTuple):
    texts: dict[Path, str]
    drawings: Drawings


def pages() -> Pages:
    stored = load_results(PUBLISHED)
    paper = Paper(_counted_anew(stored))
    own = {name: kind(paper) for name, kind in zip(all_experiments(), chapters(), strict=True)}
    findings = list(joined(evaluation.sections(paper, list(own.values()))))
    h200 = second_gpu(stored, load_results(ON_AN_H200))
    details = [*joined(_details(own)), _search(), h200, _the_run(stored), _repeatability()]

    def written(sections: list[Section], level: str) -> Iterator[str]:
        return (in_markdown(one, level, f"{PUBLISHED.name}/") for one in sections)

    page = [_OPENING, *written(findings, "##"), "## In detail", *written(details, "###")]
    readme, table = DOCS.parent / "README.md", headlines(paper, own) + "\n"
    texts = {
        DOCS / "results.md": "\n\n".join(page) + "\n",
        readme: _with_table(readme.read_text("utf-8"), table),
    }
    drawings = {name: draw for one in findings + details for name, draw in one.figures.items()}
    return Pages(texts, drawings)


def main() -> None:
    texts, drawings = pages()
    for path, text in texts.items():
        path.write_text(text, "utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        figures.write_all(drawings, Path(scratch))
        for old in PUBLISHED.glob("*.png"):
            old.unlink()
        for name in drawings:
            shutil.copy(Path(scratch, f"{name}.png"), PUBLISHED)


def _with_table(readme: str, table: str) -> str:
    text, found = _README_TABLE.subn(lambda _: table, readme)
    if found != 1:
        raise ValueError(f"README.md must have one table under the line {_MARK}")
    return text


def _counted_anew(stored: Results) -> Results:
    """Counting needs no GPU, so the code sizes need never be stale."""
    kept = {key: one for key, one in stored.records.items() if not isinstance(one, CodeRecord)}
    names = sorted({record.backend for record in kept.values() if record.variant == "plain"})
    results = Results(stored.runs, kept)
    results.add(count(list(all_cases()), DIRECTIONS, names).records.values())
    return results


def _details(own: dict[str, Chapter]) -> Iterator[Section]:
    for section in (section for chapter in own.values() for section in chapter.sections()):
        tables = [table for table in section.tables if _DETAILS.fullmatch(table.name)]
        drawings = {name: one for name, one in section.figures.items() if _DETAILS.fullmatch(name)}
        yield Section(section.title, tables, drawings, place=section.place)


def _search() -> Section:
    results = load_results(PUBLISHED / "search.json")
    report, commit = SearchReport(Paper(results)), results.environment.facts()["commit"]
    (section,) = report.sections()
    text = f"A whole run has no search. h100/search.json is a run of its own, at {commit}."
    return Section(section.title, section.tables, paragraphs=[text])


def _the_run(results: Results) -> Section:
    (run,), facts = results.runs, results.environment.facts()
    counts = Counter(record.experiment for record in results.records.values())
    rows = [
        [name, counts[name] or None, Number(run.seconds[name] / 60, ".1f")]
        for name in (TRIALS, *default_experiments())
    ]
    caption = (
        f"The parts of the run, at {facts['commit']}, with driver {facts['driver']} and a power "
        f"limit of {facts['power limit']}. The trials include compiling ahead."
    )
    return Section("The run", [Table("run", caption, ["Part", "Records", "Minutes"], [rows])])


def _repeatability() -> Section:
    first, repeat = (load_results(PUBLISHED / f"{name}.json") for name in ("first", "repeat"))
    comparison = Comparison(first, repeat, chapters())
    changed = sum(bool(change.verdict) for change in comparison.changes)
    text = (
        "h100/first.json and h100/repeat.json are two runs of the operators' forward passes at "
        f"{first.environment.facts()['commit']}, in fresh processes on one GPU. Between them, "
        f"dslbench compare calls {changed} of {len(comparison.changes)} cases changed."
    )
    return Section("Two runs of the same code", paragraphs=[text])


if __name__ == "__main__":
    main()
