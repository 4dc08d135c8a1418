"""The table that sums ergonomics up, one for each question, and the patches and messages."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from dslbench.experiments.ergonomics import (
    CHANGE,
    CHANGES,
    DTYPE,
    EDITED_LINE,
    FAILS,
    HARMLESS,
    MISTAKE,
    MISTAKES,
    NAMES,
    OTHER_LINE,
    REFUSED,
    SILENT,
    UNWRITABLE,
    WAIT,
    ErgonomicsRecord,
    Gap,
    findings,
)
from dslbench.experiments.ergonomics.answers import Answers
from dslbench.experiments.ergonomics.sums import SUMS, Sum
from dslbench.report.chapter import APPENDIX, CODE, Chapter, Section
from dslbench.report.listing import Listing
from dslbench.report.macros import Macros
from dslbench.report.paper import Paper, groups
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import BORROWED, Bold, Emphasis, Number, Text, raised
from dslbench.results.names import UNSUPPORTED
from dslbench.results.records import passed
from ops import TIERS

_CAVEAT = (
    "This is no user study. Models wrote the kernels and the patches of the backends that come "
    "with dslbench. What cannot be written or cannot be expressed in those, the reasons for it and "
    "their lists of escapes are model-labelled. Any other backend's are its author's own. Every "
    "other figure comes from running a patch or a kernel, or from counting its source."
)
_WITHOUT_A_GPU = (
    "There was no GPU. Each patch was compiled for sm_90, and then run under Triton's interpreter, "
    "which shows no race and may round otherwise. What needs a GPU is marked as not run."
)
_MARKS = {EDITED_LINE: raised("e"), OTHER_LINE: raised("a")}
_SHORT: dict[str, Text] = {
    UNWRITABLE: "unwritable",
    REFUSED: "refused",
    FAILS: "fails",
    SILENT: Bold("wrong"),
    HARMLESS: "harmless",
}
_MOST_LINES = 40

Show = Callable[[ErgonomicsRecord], Text]


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        frame = paper.frame(ErgonomicsRecord)
        by_backend = groups(frame, "backend")
        self.languages = [
            Answers(name, label, list(by_backend[name].record))
            for name, label in (paper.labels_in(frame) if by_backend else {}).items()
        ]
        self.labels = [language.label for language in self.languages]

    def sections(self) -> Iterable[Section]:
        if not self.languages:
            return
        every = self._summary(), self._changes(), self._mistakes(), self._waits(), self._escapes()
        paragraphs = [_CAVEAT, *[_WITHOUT_A_GPU] * self.paper.results.interpreted]
        paragraphs += [*self._sizes_compiled_in(), *self._gaps()]
        tables = [table for table in every if table.rows]
        yield Section("Ergonomics", tables, paragraphs=paragraphs, place=CODE + 3)
        listings = [*self._patches(CHANGE, CHANGES), *self._patches(MISTAKE, MISTAKES)]
        listings += self._names()
        yield Section("Patches, messages and names", listings=listings, place=APPENDIX + 1)

    def findings(self) -> Iterable[Section]:
        return findings.findings(self.paper, self.languages)

    def threats(self) -> Iterable[Text]:
        return findings.threats(self.languages)

    def macros(self) -> Macros:
        for one, language in itertools.product(itertools.chain(*SUMS), self.languages):
            if (value := one.of(language, self.languages)) is not None:
                yield f"ergonomics {one.words} {language.name}", value

    def _summary(self) -> Table:
        def rows(block: Sequence[Sum]) -> Iterator[Row]:
            for one in block:
                cells = one.cells(self.languages)
                if any(cell is not None for cell in cells):
                    yield [one.title, *cells]

        blocks = [list(rows(block)) for block in SUMS]
        caption = (
            f"Ergonomics, on {self.paper.results.where}. A dash stands where one of a row's tasks "
            "is lacking, has failed or was not run. Times are geometric means, and a message's "
            "length is the median. An escape leaves the language's own model, so pointers are none "
            "in a language of pointers. This is no user study: in the backends that come with "
            "dslbench, models wrote the patches, and what cannot be written or expressed is "
            "model-labelled."
        )
        return Table("ergonomics", caption, ["", *self.labels], list(filter(None, blocks)))

    def _changes(self) -> Table:
        def size(record: ErgonomicsRecord | None) -> Text:
            edit = record.edit if record and not record.faulty else None
            return ("+", edit.added, " / -", edit.removed, " / ", edit.places) if edit else None

        def speed(record: ErgonomicsRecord) -> Text:
            figure = Number(1e6 * record.seconds, ".1f") if record.samples else "passed"
            return figure, [BORROWED] * bool(record.pytorch_ops)

        tasks = self._tasks(CHANGE, CHANGES)
        sizes = [[CHANGES[t], *(size(x.of(CHANGE, t)) for x in self.languages)] for t in tasks]
        speeds = [[CHANGES[task], *self._cells(CHANGE, task, speed)] for task in tasks]
        caption = (
            "Changes to the plain kernels. Above: tokens added / tokens removed / places touched. "
            f"Below: the changed kernel's check, or on a GPU its time in µs ({DTYPE}, in the "
            "unchanged kernel's configuration)."
        )
        return Table("ergonomics-changes", caption, ["Change", *self.labels], [sizes, speeds])

    def _mistakes(self) -> Table:
        def outcome(record: ErgonomicsRecord) -> Text:
            assert record.reaction
            word, said = _SHORT[record.reaction.outcome], record.reaction.message
            return (word, " ", said.length, _MARKS.get(said.points_to, "")) if said else word

        rows = [
            [MISTAKES[task], *self._cells(MISTAKE, task, outcome)]
            for task in self._tasks(MISTAKE, MISTAKES)
        ]
        caption: Text = [
            "What comes of a mistake: it cannot be written (model-labelled), is refused when "
            "compiling, fails when running, is silently wrong, or is harmless. A number is the "
            "length of the error's message, in characters.",
            *((" ", mark, f"It points to {line}.") for line, mark in _MARKS.items()),
        ]
        return Table("ergonomics-mistakes", caption, ["Mistake", *self.labels], [rows])

    def _waits(self) -> Table:
        def seconds(record: ErgonomicsRecord) -> Text:
            assert record.wait
            mark = [raised("s")] * record.wait.compiles_sizes_in
            return Number(record.wait.result_seconds, ".1f"), mark

        waits = [wait for language in self.languages for wait in language.waits.values()]
        tasks = sorted({one.task for x in self.languages for one in x.all(WAIT)})
        rows = [[task, *self._cells(WAIT, task, seconds)] for task in tasks]
        end = "compiled for sm_90" if self.paper.results.interpreted else "compiled and has run"
        at_once = max((wait.at_once for wait in waits), default=1)
        caption = (
            f"Seconds from the first call of a plain kernel until it is {end}, in a new process "
            "with empty caches, without the import and without a search. They were timed "
            f"{at_once} at a time. ",
            raised("s"),
            "It compiles again for other sizes.",
        )
        return Table("ergonomics-wait", caption, ["Task", *self.labels], [rows])

    def _escapes(self) -> Table:
        def taking(language: Answers, escape: str, tier: str) -> Text:
            limits = language.limits(tier)
            if not (limits and limits.escapes and escape in limits.escapes):
                return None
            return len(limits.escapes[escape]), " of ", limits.operators

        sections: list[Sequence[Row]] = []
        for language in self.languages:
            found = (language.limits(tier) for tier in TIERS)
            escapes = dict.fromkeys(name for one in found if one for name in one.escapes or ())
            rows = [[language.label, x, *(taking(language, x, t) for t in TIERS)] for x in escapes]
            sections += [rows] * bool(rows)
        caption = (
            "The operators whose code leaves its language's own model, with each backward as one "
            "more. Each backend declares its escapes, and its source is searched for them."
        )
        headers = ["Language", "Escape", *under("Operators", TIERS)]
        return Table("ergonomics-escapes", caption, headers, sections, left="ll")

    def _sizes_compiled_in(self) -> Iterator[str]:
        def where(language: Answers) -> str:
            waits = language.waits
            tasks = [task for task, wait in waits.items() if wait.compiles_sizes_in]
            some = f"{len(tasks)} of {len(waits)} ({', '.join(tasks)})"
            count = some if 0 < len(tasks) < len(waits) else f"{len(tasks)} of {len(waits)}"
            return f"{language.label} in {count}"

        if found := "; ".join(where(language) for language in self.languages if language.waits):
            yield (
                "A kernel that has its sizes compiled in may be faster, and waits again for each "
                f"new size. Of the tasks that were waited for, sizes are compiled in by {found}."
            )

    def _gaps(self) -> Iterator[str]:
        def cause(gap: Gap) -> tuple[str, str]:
            return gap.kind, gap.why

        for language in self.languages:
            for (kind, why), same in itertools.groupby(sorted(language.gaps, key=cause), cause):
                what = ", ".join(gap.what for gap in same)
                yield f"{language.label}, {kind}: {what}. {why or 'No reason is declared.'}"

    def _patches(self, question: str, titles: dict[str, str]) -> Iterator[Listing]:
        for task in self._tasks(question, titles):
            records = (language.of(question, task) for language in self.languages)
            if columns := [_told(one) for one in records if one and (one.edit or one.reaction)]:
                yield Listing(f"{question.capitalize()}: {titles[task]}", columns)

    def _names(self) -> Iterator[Listing]:
        for tier in TIERS:
            columns = [
                [f"# {x.label}: {len(names.used)} in {names.tasks} tasks", " ".join(names.used)]
                for x in self.languages
                if (record := x.of(NAMES, tier=tier)) and (names := record.names)
            ]
            if columns:
                yield Listing(f"Names to learn, {tier}", columns)

    def _tasks(self, question: str, titles: Iterable[str]) -> list[str]:
        return [task for task in titles if any(x.of(question, task) for x in self.languages)]

    def _cells(self, question: str, task: str, show: Show) -> Iterator[Text]:
        for record in (language.of(question, task) for language in self.languages):
            if passed(record):
                yield show(record)
            elif record:
                yield Emphasis(_trouble(record))
            else:
                yield None


def _trouble(record: ErgonomicsRecord) -> str:
    if record.status != UNSUPPORTED or record.question == WAIT:
        return record.status
    return "not run" if record.edit else "no patch"


def _told(record: ErgonomicsRecord) -> list[str]:
    """A patch, and what came of it."""
    verdict, said, cut = "passed" if passed(record) else _trouble(record), record.reason, False
    if reaction := record.reaction:
        verdict, said = reaction.outcome, reaction.note
        if message := reaction.message:
            said, cut = message.text, message.length > len(message.text)
    patch, lines = record.edit.patch.splitlines() if record.edit else [], said.splitlines()
    more = ["[...]"] * (cut or len(lines) > _MOST_LINES)
    return [f"# {record.label}: {verdict}", *patch, "", *lines[:_MOST_LINES], *more]
