"""The rows of the table that sums ergonomics up. Each is a macro too."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from dslbench.experiments.ergonomics import (
    CHANGE,
    INEXPRESSIBLE,
    LIMITS,
    MISTAKE,
    NAMES,
    NOT_WRITTEN,
    OUTCOMES,
    REFUSED,
    UNWRITABLE,
    WAIT,
    ErgonomicsRecord,
    Message,
)
from dslbench.experiments.ergonomics.answers import Answers, tasks_of
from dslbench.report.text import BORROWED, Number, Text
from dslbench.results.names import UNSUPPORTED
from dslbench.results.records import passed
from ops import TIERS

Records = Sequence[ErgonomicsRecord]


class Sum(NamedTuple):
    title: str
    words: str
    """Of its macro."""
    question: str
    value: Callable[[Records], Text]
    tier: str = ""

    def of(self, language: Answers, everyone: Sequence[Answers]) -> Text:
        """None unless the language has an answer to each of everyone's tasks."""
        tasks = tasks_of(everyone, self.question)
        own = [one for one in language.all(self.question) if self.tier in ("", one.variant)]
        whole = {one.task for one in own} == tasks and all(map(_answered, own))
        return self.value(own) if own and whole else None

    def is_borrowed(self, language: Answers) -> bool:
        return self.question == CHANGE and any(one.pytorch_ops for one in language.all(CHANGE))

    def cells(self, languages: Sequence[Answers]) -> list[Text]:
        values = ((x, self.of(x, languages)) for x in languages)
        return [(v, BORROWED) if v is not None and self.is_borrowed(x) else v for x, v in values]


def _answered(record: ErgonomicsRecord) -> bool:
    return passed(record) or _not_run(record)


def _not_run(record: ErgonomicsRecord) -> bool:
    """It has compiled, and needs a GPU."""
    return record.status == UNSUPPORTED and record.edit is not None


def _edited(field: str, records: Records) -> Text:
    return sum(getattr(record.edit, field) for record in records)


def _speed(records: Records) -> Text:
    if not all(record.samples for record in records):
        return None
    return Number(1e6 * statistics.geometric_mean(one.seconds for one in records), ".0f")


def _ending(outcome: str, records: Records) -> Text:
    if outcome not in (UNWRITABLE, REFUSED) and any(map(_not_run, records)):
        return None
    return sum(bool(one.reaction and one.reaction.outcome == outcome) for one in records)


def _messages(records: Records) -> list[Message]:
    return [one.reaction.message for one in records if one.reaction and one.reaction.message]


def _pointing(records: Records) -> Text:
    said = _messages(records)
    return sum(bool(message.points_to) for message in said), " of ", len(said)


def _length(records: Records) -> Text:
    lengths = [message.length for message in _messages(records)]
    return round(statistics.median(lengths)) if lengths else None


def _waited(field: str, records: Records) -> Text:
    return Number(statistics.geometric_mean(getattr(one.wait, field) for one in records), ".1f")


def _compiled_in(records: Records) -> Text:
    return sum(one.wait.compiles_sizes_in for one in records if one.wait), " of ", len(records)


def _names(records: Records) -> Text:
    names = records[0].names
    return len(names.used) if names and names.whole else None


def _escaping(records: Records) -> Text:
    limits = records[0].limits
    if not limits or limits.escapes is None:
        return None
    return (
        len({name for some in limits.escapes.values() for name in some}),
        " of ",
        limits.operators,
    )


def _gaps(kind: str, records: Records) -> Text:
    return sum(gap.kind == kind for one in records if one.limits for gap in one.limits.missing)


SUMS = [
    [
        Sum("Changes: tokens added", "added", CHANGE, partial(_edited, "added")),
        Sum("Changes: tokens removed", "removed", CHANGE, partial(_edited, "removed")),
        Sum("Changes: places touched", "places", CHANGE, partial(_edited, "places")),
        Sum("Changed kernels' time, µs", "time", CHANGE, _speed),
    ],
    [
        *(Sum(f"Mistakes: {one}", one, MISTAKE, partial(_ending, one)) for one in OUTCOMES),
        Sum("Errors at an author's line", "pointing", MISTAKE, _pointing),
        Sum("Characters of a message", "message", MISTAKE, _length),
    ],
    [
        Sum("Import, s", "import", WAIT, partial(_waited, "import_seconds")),
        Sum("First call, s", "wait", WAIT, partial(_waited, "result_seconds")),
        Sum("Tasks that compile sizes in", "sizes", WAIT, _compiled_in),
    ],
    [Sum(f"Names to learn, {tier}", f"names {tier}", NAMES, _names, tier) for tier in TIERS],
    [
        *(Sum(f"Operators that escape, {t}", f"escapes {t}", LIMITS, _escaping, t) for t in TIERS),
        *(Sum(f"Gaps: {x}", x, LIMITS, partial(_gaps, x)) for x in (NOT_WRITTEN, INEXPRESSIBLE)),
    ],
]


def sum_named(words: str) -> Sum:
    return next(one for block in SUMS for one in block if one.words == words)
