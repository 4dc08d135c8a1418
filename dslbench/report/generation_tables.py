"""Generation throughput, beside the logits' agreement with the stock model."""

import itertools
from collections.abc import Callable

from dslbench.report.latex import MISSING, RATIO_NOTE, Table, cell, escape, number, ratio_cell
from dslbench.report.views import (
    INTERPRETER_NOTE,
    ModelRun,
    compare,
    memory_overhead,
    tokens_per_second,
)
from dslbench.results import STOCK, Record


def generation_tables(run: ModelRun) -> list[Table]:
    tables = [_throughput(run)]
    if len(run.labels) > 1 and not run.interpreted:
        tables.append(_ratios(run))
    if any("prefill_seconds" in record for record in run.records.values()):
        tables.append(_phases(run))
    return tables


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
        *(["The stock model runs in transformers' loop."] if STOCK in run.labels else []),
    ]
    return Table(f"generation-{run.name}", " ".join(notes), headers, [rows])


def _phases(run: ModelRun) -> Table:
    def figure(name: str, scale: float, spec: str, unit: str = "") -> Callable[[Record], str]:
        return lambda record: f"{scale * record[name]:{spec}}{unit}" if name in record else MISSING

    def overhead(record: Record) -> str:
        return rf"{100 * memory_overhead(record):.1f}\%" if "weight_bytes" in record else MISSING

    columns = {
        ("", "Start-up, s"): figure("startup_seconds", 1, ".1f"),
        ("", "Prefill, ms"): figure("prefill_seconds", 1e3, ".1f"),
        ("Decoding", "steps/s"): figure("steps_per_second", 1, ".1f"),
        ("Decoding", "GB/s"): figure("bytes_per_second", 1e-9, ".0f"),
        ("Decoding", "of ceiling"): figure("share_of_ceiling", 100, ".0f", r"\%"),
        ("Peak memory", "GB"): figure("peak_bytes", 1e-9, ".2f"),
        ("Peak memory", "overhead"): overhead,
    }
    blocks = [
        [
            [escape(label), str(length), *(cell(record, show) for show in columns.values())]
            for backend, label in run.labels.items()
            if (record := run.records.get((backend, length)))
        ]
        for length in run.lengths
    ]
    caption = (
        f"The phases of generation ({escape(run.setting)}). Start-up compiles, tunes and captures; "
        "what an earlier length has compiled is not compiled again. GB/s counts the weights and "
        "the cached keys and values that a step must read, and the ceiling is a 1 GiB copy. The "
        "overhead is over the weights and the cache."
    )
    return Table(
        f"phases-{run.name}", caption, [("", "Backend"), ("", "New tokens"), *columns], blocks
    )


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
    return Table(f"generation-ratios-{run.name}", caption, headers, [rows], left="ll")
