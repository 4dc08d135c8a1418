"""A paper's evaluation section: the setup, the experiments' findings, and threats to validity."""

from collections.abc import Iterator, Sequence

from dslbench.report.chapter import APPENDIX, OPENING, Chapter, Section
from dslbench.report.paper import Paper
from dslbench.report.prose import between, counted, enumerated, headed
from dslbench.report.summary import unavailable
from dslbench.report.text import Macro, Text, shortened
from dslbench.results.names import (
    FAILED,
    NO_REFERENCE,
    OUT_OF_MEMORY,
    RESERVED,
    SKIPPED,
    UNSUPPORTED,
)
from dslbench.results.provenance import Run, facts_of
from dslbench.results.records import Contender, Timed, passed
from ops import BASELINE

_TOOLS = {"torch": "PyTorch", "triton": "Triton", "CUDA": "CUDA", "nvrtc": "NVRTC"}
_LOSSES = {
    FAILED: "failed",
    OUT_OF_MEMORY: "ran out of memory",
    SKIPPED: "did not fit the device",
    NO_REFERENCE: "had no reference",
}


def sections(paper: Paper, chapters: Sequence[Chapter]) -> Iterator[Section]:
    runs = paper.results.behind(paper.results.records.values())
    setup: list[Text] = [list(_platform(paper, runs)), *_method(paper)]
    setup += [text for chapter in chapters for text in chapter.setup()]
    yield Section("Setup", paragraphs=setup, place=OPENING - 1)
    yield from (section for chapter in chapters for section in chapter.findings())
    threats = [text for chapter in chapters for text in chapter.threats()]
    threats += [*_implementations(paper, runs), _measurements(paper, runs)]
    yield Section("Threats to validity", paragraphs=threats, place=APPENDIX)


def _platform(paper: Paper, runs: list[Run]) -> Iterator[Text]:
    names = (one for name, one in paper.short_labels.items() if name not in (BASELINE, *RESERVED))
    yield f"With the dslbench suite, we evaluate {enumerated(names) or 'PyTorch'}"
    if paper.results.interpreted:
        yield " without a GPU. An interpreter's times say nothing about one, so we report no speed."
    else:
        yield " on one ", Macro("hardware", paper.results.where), "."
    facts = facts_of(runs)
    titles = {name: one for name, one in (_TOOLS | paper.short_labels).items() if name in facts}
    for place, (name, title) in enumerate(titles.items(), start=1):
        yield " We use " if place == 1 else " and " if place == len(titles) else ", "
        yield f"{title} ", Macro(f"version {name}", shortened(" or ".join(facts[name]), 40))
    yield "." * bool(titles)


def _method(paper: Paper) -> Iterator[Text]:
    timed = [one for one in paper.results.of(Contender) if passed(one) and one.samples]
    if timed and not paper.results.interpreted:
        yield headed(
            "Times",
            "A kernel is timed only if its results agree with PyTorch's in a wider data type. We "
            "take device times by CUDA events, with a cold cache. The contenders take turns for ",
            between("rounds", {len(one.samples) for one in timed}, "d", " rounds"),
            ", and a speed-up is the median of the rounds' ratios. Best PyTorch is the faster of "
            "eager and compiled PyTorch in each case.",
        )


def _implementations(paper: Paper, runs: list[Run]) -> Iterator[Text]:
    text: list[Text] = [
        "We compare programs, and others could be shorter or faster. The kernels that come with "
        "the suite were written by language models, and not by the languages' authors."
    ]
    budgets = {run.settings["tuning_budget"] for run in runs if "tuning_budget" in run.settings}
    tuned = any(one.tuning for one in paper.results.of(Contender))
    if budgets and tuned and not paper.results.interpreted:
        text += [
            " One tuner chose each kernel's configuration among at most ",
            counted("tuning budget", max(budgets), "candidate"),
            ". A language's own search may find faster ones.",
        ]
    yield headed("Implementations", text)


def _measurements(paper: Paper, runs: list[Run]) -> Text:
    results, text = paper.results, list[Text]()
    if results.interpreted:
        text.append("No kernel ran on a GPU, where one may fail that passes here. ")
    elif any(map(passed, results.of(Timed))):
        text.append("All times are from one kind of GPU, and the order may differ on another. ")
        if any(run.settings.get("quick") for run in runs):
            text.append("Some are at small sizes, which are meant for a trial of the suite. ")
    text += ["The results come from ", counted("runs", len(runs), "run")]
    if len(commits := _commits(runs)) > 1:
        text += [" at ", counted("commits", len(commits), "commit")]
    text.append(".")
    if any(run.environment.git and run.environment.git.dirty for run in runs):
        text.append(" Some of the source had uncommitted changes.")
    if any(run.warnings for run in runs):
        text.append(" The GPU was at times throttled or shared, so some times may be too long.")
    text += [f" {caveat}" for caveat in results.environment.caveats()]
    if absent := enumerated(unavailable(results)):
        text.append(f" We could not use {absent} on this machine.")
    return headed("Measurements", text, *_losses(paper))


def _losses(paper: Paper) -> Iterator[Text]:
    records = [one for one in paper.results.records.values() if one.status != UNSUPPORTED]
    for status, verb in _LOSSES.items():
        if lost := [one.backend for one in records if one.status == status]:
            whose = enumerated(label for name, label in paper.short_labels.items() if name in lost)
            yield " Of ", counted("records", len(records), "measurement"), ", "
            yield Macro(f"records {status}", len(lost)), f" {verb} ({whose})."


def _commits(runs: list[Run]) -> set[str]:
    return {git.commit for run in runs if (git := run.environment.git) and git.commit}
