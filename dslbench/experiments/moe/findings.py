"""What the evaluation says of the mixture of experts."""

from collections.abc import Iterator, Sequence

from dslbench.experiments.moe import EVEN, MoeRecord
from dslbench.report.boards import Board, Task
from dslbench.report.chapter import Section
from dslbench.report.paper import Paper
from dslbench.report.prose import between, headed, see_table
from dslbench.report.tables import Row, Table, speedup_cell
from dslbench.report.text import ELAPSED, Text, shortened

_PASSES = {"block_forward": "forward", "block_backward": "backward"}
_MOST_COLUMNS = 4


def findings(paper: Paper, runs: Sequence[tuple[Board[MoeRecord], bool]]) -> Iterator[Section]:
    """Of the whole block. Each run comes with whether it goes by elapsed time."""
    runs = runs[:_MOST_COLUMNS]
    empty = Task[MoeRecord]({})
    blocks = [
        {part: task for (part, _, routing), task in run.tasks.items() if routing == EVEN}
        for run, _ in runs
    ]
    names = dict.fromkeys(name for run, _ in runs for name in run.compared)
    sections: list[list[Row]] = []
    text: list[Text] = ["We time a whole block under even routing, with its router and sorting "]
    text += [see_table("experts"), "."]
    for part, title in _PASSES.items():
        tasks = [block.get(part, empty) for block in blocks]
        ratios = {name: [task.ratio(paper.baseline, name) for task in tasks] for name in names}
        if speeds := [
            one.value for own in ratios.values() for one in own if one and not one.borrowed
        ]:
            text += [f" Its {title} pass runs at ", between(f"experts {title}", speeds)]
            text.append(f" the speed of {paper.baseline_label}.")
            rows: list[Row] = []
            for name, own in ratios.items():
                cells = list(map(speedup_cell, (task.of(name) for task in tasks), own))
                rows += [[title * (not rows), paper.short_labels[name], *cells]] * any(cells)
            sections.append(rows)
    if sections:
        headers: list[Text] = [
            (shortened(run.first.task, 20), (run.first.tokens, [ELAPSED] * elapsed))
            for run, elapsed in runs
        ]
        caption = (
            f"Speed-up of a mixture of experts over {paper.baseline_label}, by model and tokens."
        )
        table = Table("experts", caption, ["Pass", "Backend", *headers], sections, left="ll")
        yield Section("Sparsity", [table], paragraphs=[headed("Mixtures of experts", text)])
