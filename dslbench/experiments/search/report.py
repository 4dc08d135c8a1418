"""What a language's own search gains over the shared tuner, and how long it takes."""

from collections.abc import Iterable, Iterator
from typing import Any

from dslbench.experiments.search import OWN, SHARED, SearchRecord
from dslbench.report.chapter import Chapter, Section
from dslbench.report.macros import Macros, ratio_macros, unusual
from dslbench.report.paper import groups, records_by
from dslbench.report.prose import between, counted, headed
from dslbench.report.statistics import Ratio, compare
from dslbench.report.tables import INTERPRETER_NOTE, RATIO_NOTE, Table, cell, microseconds, under
from dslbench.report.text import Number, Text
from dslbench.results.names import PAPER
from dslbench.results.records import passed

Pair = dict[str, SearchRecord]


class Report(Chapter):
    def sections(self) -> Iterable[Section]:
        for (size, dtype), pairs in self._pairs():
            rows = [
                [
                    *(self.paper.labels[backend], operator, tier),
                    *(cell(pair.get(search), microseconds) for search in (SHARED, OWN)),
                    self._gain(pair),
                    _seconds(pair),
                    pair[OWN].limit_seconds or "none" if OWN in pair else None,
                ]
                for (backend, operator, tier), pair in pairs.items()
            ]
            caption = (
                "The same kernels, configured by the tuner that all languages share and by the "
                f"language's own search ({size} sizes, {dtype}, {self.paper.results.where}). The "
                "search's seconds are those of its first call, and at its limit it takes its best. "
            ) + (INTERPRETER_NOTE if self.paper.results.interpreted else RATIO_NOTE)
            times = under("Time, µs", ["shared", "own"])
            spent = under("Search, s", ["took", "limit"])
            headers = ["Language", "Operator", "Tier", *times, "Speed-up", *spent]
            table = Table(f"search-{size}-{dtype}", caption, headers, [rows], left="lll")
            yield Section("A language's own search", [table])

    def threats(self) -> Iterable[Text]:
        pairs = [(case[0], pair) for _, own in self._pairs() for case, pair in own.items()]
        for backend, label in self.paper.short_labels.items():
            gains = [(self._gain(pair), pair) for name, pair in pairs if name == backend]
            if own := [(gain.value, pair[OWN]) for gain, pair in gains if gain]:
                yield headed("Tuning", list(_against_the_shared(backend, label, own)))

    def macros(self) -> Macros:
        for (size, dtype), pairs in self._pairs():
            for (backend, operator, tier), pair in pairs.items():
                case = f"{operator} {unusual(size, PAPER)} {unusual(dtype, 'float16')}"
                if gain := self._gain(pair):
                    yield from ratio_macros(f"search {backend} {tier} {case}", gain)
                    yield f"search seconds {backend} {tier} {case}", _seconds(pair)

    def _pairs(self) -> Iterator[tuple[Any, dict[Any, Pair]]]:
        for setting, frame in groups(self.paper.frame(SearchRecord), "size", "dtype").items():
            cases = groups(frame, "backend", "operator", "variant").items()
            yield setting, {case: records_by(same, "search") for case, same in cases}

    def _gain(self, pair: Pair) -> Ratio | None:
        return None if self.paper.results.interpreted else compare(pair.get(SHARED), pair.get(OWN))


def _against_the_shared(
    backend: str, label: str, gains: list[tuple[float, SearchRecord]]
) -> Iterator[Text]:
    words, seconds = f"search {backend}", [one.first_call_seconds or 0 for _, one in gains]
    yield "On ", counted(f"{words} kernels", len(gains), "kernel"), f", {label}'s own search gives "
    yield between(f"{words} speedup", [gain for gain, _ in gains])
    yield " the speed of the configurations that we use, after "
    yield between(f"{words} seconds", seconds, ".0f", " s"), " each."
    if any(one.limit_seconds for _, one in gains):
        yield " We limited its time, and a longer search may do better."


def _seconds(pair: Pair) -> Number | None:
    own = pair.get(OWN)
    return Number(own.first_call_seconds or 0, ".0f") if passed(own) else None
