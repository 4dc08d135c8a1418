"""One language's records, by what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from dslbench.experiments.ergonomics import LIMITS, WAIT, ErgonomicsRecord, Gap, Limits, Wait


@dataclass(frozen=True)
class Answers:
    name: str
    label: str
    records: Sequence[ErgonomicsRecord]

    def all(self, question: str) -> list[ErgonomicsRecord]:
        return [record for record in self.records if record.question == question]

    def of(self, question: str, task: str = "", tier: str = "plain") -> ErgonomicsRecord | None:
        return next((x for x in self.all(question) if (x.task, x.variant) == (task, tier)), None)

    def limits(self, tier: str) -> Limits | None:
        return record.limits if (record := self.of(LIMITS, tier=tier)) else None

    @property
    def waits(self) -> dict[str, Wait]:
        return {record.task: record.wait for record in self.all(WAIT) if record.wait}

    @property
    def gaps(self) -> list[Gap]:
        return [gap for one in self.all(LIMITS) if one.limits for gap in one.limits.missing]


def tasks_of(languages: Sequence[Answers], question: str) -> set[str]:
    """Those that any of them was asked."""
    return {record.task for language in languages for record in language.all(question)}
