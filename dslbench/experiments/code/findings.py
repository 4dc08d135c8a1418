"""What the evaluation says of code size."""

from collections.abc import Iterator, Mapping

from dslbench.experiments.code.ranking import METRICS, dissenters
from dslbench.experiments.code.sizes import CodeSet, Total
from dslbench.report.chapter import CODE, Section
from dslbench.report.paper import Paper
from dslbench.report.prose import counted, enumerated, headed, ranging, see_table
from dslbench.report.tables import Row, Table
from dslbench.report.text import Macro, Text

Totals = list[tuple[CodeSet, Total]]
"""For each tier, over the same operators."""

SETUP = headed(
    "Code",
    "An operator's plain kernel is the same algorithm in every language. Its tuned tier adds "
    "whatever makes that language fast, and keeps the plain kernel for other inputs. Size is the "
    "number of lexical tokens in the kernel, in its launch on the host, and in the helpers that "
    "they reach. Comments, imports and tuning tables are free. A language's runtime, which builds "
    "and calls all its kernels, is counted once, apart.",
)
_TABLE = "code"


def findings(paper: Paper, totals: Totals, runtimes: Mapping[str, int]) -> Iterator[Section]:
    first, shared = totals[0]
    scope = "the same ", counted("common operators", len(shared.operators), "operator")
    text: list[Text] = [
        "We total the code of ",
        scope,
        f" ({first.direction}), with each helper once ",
    ]
    text += [see_table(_TABLE), "."]
    for code, total in totals:
        tokens = {dsl: record.net.tokens for dsl, record in total.records.items()}
        if tokens:
            text += [
                f" The {code.tier} tier's total ",
                ranging(paper, f"common {code.tier}", tokens, "d", " tokens"),
                ".",
            ]
    shown = [dsl for dsl in paper.labels if any(dsl in total.records for _, total in totals)]
    if sizes := {dsl: runtimes[dsl] for dsl in shown if runtimes[dsl]}:
        text += [" The runtime ", ranging(paper, "runtime", sizes, "d", " tokens"), "."]
    if absent := [paper.short_labels[dsl] for dsl in first.labels if dsl not in shown]:
        text.append(f" Too few of these operators have a rank in {enumerated(absent)}.")

    def row(dsl: str) -> Row:
        records = (total.records.get(dsl) for _, total in totals)
        parts = [
            (one.net.kernel_tokens, one.net.launch_tokens) if one else (None, None)
            for one in records
        ]
        return [
            paper.short_labels[dsl],
            *(tokens for pair in parts for tokens in pair),
            runtimes[dsl],
        ]

    parts = ((code.tier.capitalize(), part) for code, _ in totals for part in ("kernel", "launch"))
    caption = "Code size in tokens, in total over ", scope, ". The runtime serves all operators."
    table = Table(_TABLE, caption, ["Language", *parts, "Runtime"], [list(map(row, shown))])
    yield Section("Kernel, launch and runtime", [table], paragraphs=[text], place=CODE)


def threats(totals: Totals) -> Iterator[Text]:
    text: list[Text] = ["Tokens measure how much is written, and not how hard that is to write."]
    code, total = totals[0]
    if len(total.records) > 1:
        changed = dissenters(total)
        text += [" Of ", Macro("metrics", len(METRICS)), " other ways to count, such as lines and "]
        text += [
            "Halstead's volume, ",
            Macro("metrics dissenting", len(changed)) if changed else "none",
        ]
        text += [
            f" {'give' if len(changed) > 1 else 'gives'} the {code.tier} kernels another order."
        ]
    yield headed("Code size", text)
