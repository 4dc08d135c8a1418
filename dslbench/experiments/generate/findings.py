"""What the evaluation says of generation."""

from collections.abc import Mapping

from dslbench.experiments.generate import DECODER, GenerateRecord
from dslbench.report.boards import Board
from dslbench.report.chapter import Section
from dslbench.report.paper import Paper
from dslbench.report.prose import between, counted, enumerated, ranging, see_table
from dslbench.report.tables import Row, Table, cell, under
from dslbench.report.text import Macro, Number, Text, shortened, without_interval
from dslbench.results.names import COMPILED, STOCK
from dslbench.results.records import passed
from ops import BASELINE

_TABLE = "generation"
PYTORCHS = {BASELINE: "eager PyTorch", COMPILED: "compiled PyTorch", STOCK: "the stock model"}
_MOST_LENGTHS = 3


def speeds_at(run: Board[GenerateRecord], length: int) -> dict[str, float]:
    task = run.tasks[length]
    return {name: one.tokens_per_second for name in run.labels if passed(one := task.of(name))}


def strongest_baseline(speeds: Mapping[str, float]) -> str:
    """Empty if no PyTorch has a speed."""
    return max(filter(speeds.__contains__, PYTORCHS), key=speeds.__getitem__, default="")


def finding(
    paper: Paper, run: Board[GenerateRecord], checked: Mapping[str, GenerateRecord], loop: str
) -> Section:
    """The speed-ups are at the shortest length, over whichever PyTorch is the fastest there."""
    lengths = list(run.tasks)[:_MOST_LENGTHS]
    speeds = speeds_at(run, lengths[0])
    strongest = strongest_baseline(speeds)
    ratios = {name: run.tasks[lengths[0]].ratio(strongest, name) for name in run.labels}

    model = shortened(run.first.model.rstrip("/").rpartition("/")[2].removeprefix("random:"), 40)
    text: list[Text] = ["We swap each language's kernels into ", Macro("generation model", model)]
    text += [" with random weights" * run.first.random_weights, ", in "]
    text += [Macro("generation dtype", run.first.dtype), ", and decode greedily in "]
    text += ["one captured loop " if loop == DECODER else "the loop of transformers "]
    text += [see_table(_TABLE), ". A language is timed only if its logits match the stock model's."]
    if own := {name: speed for name, speed in speeds.items() if name not in PYTORCHS}:
        text += [" For ", counted("generation length", lengths[0], "new token"), ", their speed "]
        text += [ranging(paper, "generation", own, ".0f", " tokens/s"), "."]
    if gains := [ratio.value for name, ratio in ratios.items() if ratio and name in own]:
        text += [" That is ", between("generation speedup", gains), " the speed of the strongest "]
        text += [f"baseline, {PYTORCHS[strongest]}."]
    partial = [name for name, one in checked.items() if one.coverage and not one.coverage.complete]
    if names := enumerated(paper.short_labels[name] for name in partial):
        text.append(f" Under {names}, some layers stay stock PyTorch.")

    def row(name: str) -> Row:
        records = (run.tasks[length].of(name) for length in lengths)
        rates = (cell(one, lambda one: Number(one.tokens_per_second)) for one in records)
        label = paper.short_labels[name] + " (partial)" * (name in partial)
        return [label, *rates, *[without_interval(ratios[name])] * bool(strongest)]

    caption: list[Text] = ["Tokens/s of one sequence by the wall clock, prefill included."]
    if strongest:
        caption.append(f" The speed-up is over {PYTORCHS[strongest]}, at the first length.")
    if STOCK in run.labels and loop == DECODER:
        caption.append(" The stock model runs in the loop of transformers.")
    headers = ["Backend", *under("New tokens", lengths), *["Speed-up"] * bool(strongest)]
    dsls, others = ([n for n in run.labels if (n in PYTORCHS) == side] for side in (False, True))
    table = Table(_TABLE, caption, headers, [list(map(row, one)) for one in (dsls, others) if one])
    return Section("Generation", [table], paragraphs=[text])
