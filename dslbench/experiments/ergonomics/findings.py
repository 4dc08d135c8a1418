"""Ergonomics in the paper's evaluation: a few of the sums, for each language."""

from collections.abc import Iterator, Sequence

from dslbench.experiments.ergonomics import (
    CHANGE,
    MISTAKE,
    NAMES,
    REFUSED,
    SILENT,
    UNWRITABLE,
    WAIT,
)
from dslbench.experiments.ergonomics.answers import Answers, tasks_of
from dslbench.experiments.ergonomics.sums import sum_named
from dslbench.report.chapter import CODE, Section
from dslbench.report.paper import Paper
from dslbench.report.prose import counted, headed, ranging, see_table
from dslbench.report.tables import Table
from dslbench.report.text import Number, Text

_TABLE = "ergonomics"
_COLUMNS: dict[str, Text] = {
    "added": "Edits",
    UNWRITABLE: ("Mistakes", "n/a"),
    REFUSED: ("Mistakes", "refused"),
    SILENT: ("Mistakes", "wrong"),
    "wait": "Wait",
    "names plain": "Names",
}


def findings(paper: Paper, languages: Sequence[Answers]) -> Iterator[Section]:
    cells = {words: sum_named(words).cells(languages) for words in _COLUMNS}
    answered = (words for words, some in cells.items() if any(x is not None for x in some))
    if not (asked := {sum_named(words).question for words in answered}):
        return
    cells = {words: some for words, some in cells.items() if sum_named(words).question in asked}
    rows = [
        [paper.short_labels[language.name], *row]
        for language, *row in zip(languages, *cells.values(), strict=True)
    ]
    legend = (text for question, text in _legend(paper, languages).items() if question in asked)
    caption = "Ergonomics of the plain kernels.", *legend
    table = Table(_TABLE, caption, ["Language", *(_COLUMNS[words] for words in cells)], [rows])
    text = "This is no user study: we put the same questions to every language "
    paragraph = text, see_table(_TABLE), ".", *_claims(paper, languages)
    yield Section("Ergonomics", [table], paragraphs=[paragraph], place=CODE + 1)


def threats(languages: Sequence[Answers]) -> Iterator[Text]:
    if any(record.edit for language in languages for record in language.records):
        yield headed(
            "Ergonomics",
            "A patch is one way to make a change, and its size is not the time that a person "
            "takes. A mistake's outcome holds for one call and one configuration, and a race may "
            "pass.",
        )


def _legend(paper: Paper, languages: Sequence[Answers]) -> dict[str, Text]:
    def count(question: str, noun: str) -> Text:
        return counted(f"ergonomics {noun}s", len(tasks_of(languages, question)), noun)

    end = "a compiled kernel" if paper.results.interpreted else "a first result"
    return {
        CHANGE: (" Edits: tokens added in ", count(CHANGE, "change"), "."),
        MISTAKE: (
            " Of ",
            count(MISTAKE, "mistake"),
            ", those that cannot be written (n/a), do not compile, or are silently wrong.",
        ),
        WAIT: (f" Wait: seconds to {end}, the geometric mean of ", count(WAIT, "task"), "."),
        NAMES: " Names: those of the language that the core tasks use.",
    }


def _claims(paper: Paper, languages: Sequence[Answers]) -> Iterator[Text]:
    """None rests on a change that hands arithmetic to PyTorch."""

    def claim(subject: str, words: str, spec: str = "d", unit: str = "") -> Iterator[Text]:
        one, values = sum_named(words), dict[str, float]()
        for language in languages:
            value = one.of(language, languages)
            if isinstance(value, int | Number) and not one.is_borrowed(language):
                values[language.name] = value.value if isinstance(value, Number) else value
        if values:
            yield f" {subject} ", ranging(paper, f"ergonomics {words}", values, spec, unit), "."

    yield from claim("The code needed for a fixed set of changes", "added", unit=" tokens")
    yield from claim("The number of planted mistakes that are silently wrong", SILENT)
    yield from claim("With empty caches, the wait for a first call", "wait", ".1f", " s")
    if any(record.edit or record.reaction for x in languages for record in x.records):
        yield (
            " In the suite's own backends, models wrote the patches, and what cannot be written is "
            "model-labelled."
        )
