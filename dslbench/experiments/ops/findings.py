"""What the evaluation says of the verdict, and of the threats to it."""

import functools
import math
from collections.abc import Iterator

from dslbench.experiments.ops import verdict
from dslbench.experiments.ops.verdict import CONFIDENCE, Verdict
from dslbench.report.chapter import OPENING, Drawings, Section
from dslbench.report.prose import (
    between,
    enumerated,
    factor,
    headed,
    ranging,
    see_figure,
    see_table,
)
from dslbench.report.statistics import geometric_mean
from dslbench.report.style import Style
from dslbench.report.text import Macro, Number, Text
from dslbench.results.records import passed
from ops import BASELINE


def finding(found: Verdict, style: Style) -> Section:
    figures: Drawings = {}
    if found.points:
        figures[verdict.NAME] = functools.partial(verdict.draw, found, style)
    means = [*_scope(found), *_means(found), *_price_of_tuning(found)]
    certainty = [*_worst(found), *_against_parity(found), *_lead(found)]
    return Section(
        "Code size against speed" if figures else "Speed",
        [verdict.table(found)],
        figures,
        list(filter(None, [means, certainty])),
        captions={verdict.NAME: verdict.caption(found)},
        place=OPENING,
    )


def threat(found: Verdict) -> Text:
    text = "The means cover ", found.count, ", and other operators, sizes or data types may rank "
    return headed("Tasks", text, "the languages otherwise.", *_without_best(found), *_host(found))


def _scope(found: Verdict) -> Iterator[Text]:
    suite, labels = found.suite, found.paper.short_labels
    yield "We compare the languages on the same ", found.count, f", {suite.direction} in "
    yield Macro("verdict dtype", suite.dtype), " "
    yield see_figure(verdict.NAME) if found.points else see_table(verdict.NAME), "."
    if dropped := [found.name(task) for task in found.eligible if task not in found.tasks]:
        yield f" That leaves out {enumerated(dropped)}, for which not all of them have a time."
    shown = {name for name, _ in found.standings}
    if absent := [labels[name] for name in found.entrants if name not in shown]:
        yield f" We leave out {enumerated(absent)}, for having too few of them."
    unsized = shown - {name for name, _ in found.points} - {BASELINE}
    if found.points and unsized:
        names = enumerated(sorted(map(labels.__getitem__, unsized)))
        yield f" The figure omits {names}, for want of a comparable code size."


def _means(found: Verdict) -> Iterator[Text]:
    paper = found.paper
    for tier in found.suite.tiers:
        if speeds := {name: mean.value for name, mean in found.own_means(tier).items()}:
            yield f" The {tier} kernels' speed-up over {paper.baseline_label} "
            yield ranging(paper, f"verdict speedup {tier}", speeds), "."
        sizes = {name: one.size for name, one in found.of(tier).items() if one.size}
        sizes.pop(found.unit, 0)
        if speeds and sizes:
            yield f" Their code size relative to {paper.short_labels[found.unit]} "
            yield ranging(paper, f"verdict size {tier}", sizes), "."


def _price_of_tuning(found: Verdict) -> Iterator[Text]:
    """Only over PyTorch, whose times are the same for both tiers."""
    names = [name for name, tier in found.points if tier == "plain"]
    pairs = [(found.points[name, "plain"], found.points.get((name, "tuned"))) for name in names]
    steps = [(tuned[0] / plain[0], tuned[1] / plain[1]) for plain, tuned in pairs if tuned]
    if steps and found.suite.baseline == BASELINE:
        costs, gains = zip(*steps, strict=True)
        yield " Within a language, the tuned tier takes ", between("tuning cost", costs)
        yield " the code of the plain one, for ", between("tuning gain", gains), " the speed."


def _worst(found: Verdict) -> Iterator[Text]:
    cases = [
        (part.value, found.name(task), found.paper.short_labels[name])
        for name, mean in found.own_means(found.tier).items()
        for task, part in zip(found.tasks, mean.parts, strict=True)
    ]
    if cases:
        value, task, label = min(cases)
        yield f"The worst {found.tier} case is {task} in {label}, at "
        yield factor("verdict worst", value), " ", see_table(verdict.NAME), "."


def _against_parity(found: Verdict) -> Iterator[Text]:
    sides: dict[str, list[str]] = {}
    for name, mean in found.own_means(found.tier).items():
        if mean.interval_over_tasks:
            low, high = (round(end, 2) for end in mean.interval_over_tasks)  # As it is printed.
            side = "lies above" if low > 1 else "lies below" if high < 1 else "includes"
            sides.setdefault(side, []).append(found.paper.short_labels[name])
    if sides:
        clauses = (f"{side} parity for {enumerated(names)}" for side, names in sides.items())
        yield " To see how far a mean hangs on the choice of tasks, we resample them. Its "
        yield CONFIDENCE, f" bootstrap interval {', and '.join(clauses)}."


def _lead(found: Verdict) -> Iterator[Text]:
    means, labels = found.own_means(found.tier), found.paper.short_labels
    if len(means) < 2:
        return
    first, second, *_ = sorted(means, key=lambda name: -means[name].value)
    pairs = zip(means[first].parts, means[second].parts, strict=True)
    lead = geometric_mean([one.over(other) for one, other in pairs])
    if interval := lead.interval_over_tasks:
        low, high = (Number(end, ".2f") for end in interval)
        yield f" The fastest, {labels[first]}, leads {labels[second]} by "
        yield factor("verdict lead", lead.value), " [", Macro("verdict lead tasks low", low), ", "
        yield Macro("verdict lead tasks high", high), "]"
        settled = round(interval[0], 2) > 1 and not lead.tie
        yield "." if settled else ", which does not settle their order."


def _without_best(found: Verdict) -> Iterator[Text]:
    if (means := found.own_means(found.tier).values()) and len(found.tasks) > 2:
        gains = [
            math.prod(mean.parts[at].value for mean in means) for at in range(len(found.tasks))
        ]
        best = gains.index(max(gains))
        rest = [geometric_mean(one.parts[:best] + one.parts[best + 1 :]).value for one in means]
        yield f" Without the most favourable task, {found.name(found.tasks[best])}, the "
        yield f"{found.tier} speed-up is ", between("verdict without best", rest), "."


def _host(found: Verdict) -> Iterator[Text]:
    def times(*columns: tuple[str, str]) -> list[float]:
        tasks = map(found.suite.tasks.__getitem__, found.tasks)
        records = (task.records.get(column) for task in tasks for column in columns)
        return [1e6 * record.host_seconds for record in records if passed(record)]

    if own := times(*((name, found.tier) for name in found.own_means(found.tier))):
        yield " Device times leave out the host, where a call takes "
        yield between("host", own, ".0f", " µs")
        if eager := times((BASELINE, "eager")):
            yield ", against ", between("host eager", eager, ".0f", " µs"), " in eager PyTorch"
        yield "."
