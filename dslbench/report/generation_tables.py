"""Generation throughput, beside the logits' agreement with the stock model."""

import itertools

from dslbench.report.latex import MISSING, RATIO_NOTE, Table, cell, escape, number, ratio_cell
from dslbench.report.views import INTERPRETER_NOTE, ModelRun, compare, tokens_per_second
from dslbench.results import Record


def generation_tables(run: ModelRun) -> list[Table]:
    comparable = len(run.labels) > 1 and not run.interpreted
    return [_throughput(run), _ratios(run)] if comparable else [_throughput(run)]


def _throughput(run: ModelRun) -> Table:
    def speed(record: Record) -> str:
        return number(tokens_per_second(record))

    unit = "Interpreter tokens/s" if run.interpreted else "Tokens/s"
    headers = [("", "Backend"), *((unit, f"{length} new") for length in run.lengths)]
    headers += [("Logit error (limit)", "largest"), ("Logit error (limit)", "RMS")]
    headers.append(("", "Same top token"))
    rows = [
        [escape(label)]
        + [cell(run.records.get((backend, length)), speed) for length in run.lengths]
        + _agreement(run.checked(backend))
        for backend, label in run.labels.items()
    ]
    notes = [
        f"Greedy generation ({escape(run.setting)}).",
        INTERPRETER_NOTE if run.interpreted else "Medians for one sequence, prefill included.",
        "Logits are compared with the stock model's in a wider dtype, through prefill and cached "
        "steps.",
        *_what_stays(run),
    ]
    return Table(f"generation-{run.model}-{run.dtype}", " ".join(notes), headers, [rows])


def _agreement(record: Record | None) -> list[str]:
    if record is None:
        return [MISSING] * 3
    logits = record["logits"]
    errors = [
        f"{logits['error'][kind]:.1e} ({logits['limits'][kind]:.1e})" for kind in ("max", "rms")
    ]
    return [*errors, rf"{100 * logits['top_token_agreement']:.1f}\%"]


def _what_stays(run: ModelRun) -> list[str]:
    """A sentence for each set of backends that leave the same modules."""
    leavers: dict[str, list[str]] = {}
    for backend, label in run.labels.items():
        if coverage := (run.checked(backend) or {}).get("coverage"):
            leavers.setdefault(", ".join(coverage["left"]), []).append(label)
    return [
        escape(f"Under {', '.join(labels)}, these stay stock PyTorch: {left}.")
        for left, labels in leavers.items()
        if left
    ]


def _ratios(run: ModelRun) -> Table:
    headers = [("", "Throughput of"), ("", "over that of")]
    headers += [("", f"{length} new tokens") for length in run.lengths]
    rows = [
        [escape(run.labels[one]), escape(run.labels[other])]
        + [
            ratio_cell(compare(run.records.get((other, length)), run.records.get((one, length))))
            for length in run.lengths
        ]
        for one, other in itertools.combinations(run.labels, 2)
    ]
    caption = f"Ratios of generation throughput ({escape(run.setting)}). {RATIO_NOTE}"
    return Table(f"generation-ratios-{run.model}-{run.dtype}", caption, headers, [rows], left="ll")
