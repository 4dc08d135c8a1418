"""What the compiled kernels take of the GPU, and where NineToothed leaves its tiling model."""

import itertools
from collections.abc import Iterator

from dslbench.metrics.anatomy import ESCAPES, escapes
from dslbench.report.code_views import CodeSet
from dslbench.report.latex import Table, cell, escape
from dslbench.report.views import by_direction, group, labels
from dslbench.results import Record, passed
from ops import TIERS


def resource_tables(records: list[Record]) -> Iterator[Table]:
    for direction, directed in by_direction(records).items():
        names = labels(directed)
        found = {(r["operator"], r["dtype"], r["backend"], r["variant"]): r for r in directed}
        columns = [(dsl, tier) for dsl in names for tier in TIERS]
        rows = [
            [escape(operator), dtype]
            + [cell(found.get((operator, dtype, *column)), _largest) for column in columns]
            for operator, dtype in group(directed, "operator", "dtype")
        ]
        targets = " and ".join(sorted({record["target"] for record in filter(passed, directed)}))
        caption = (
            "Registers of a thread / its bytes of spills and stack / KiB of shared memory "
            f"({direction}, paper sizes, compiled for {escape(targets) or 'nothing'}). Of an "
            "operator's kernels, each figure is the largest."
        )
        headers = [("", "Operator"), ("", "Dtype")]
        headers += [(escape(names[dsl]), tier) for dsl, tier in columns]
        yield Table(f"resources-{direction}", caption, headers, [rows], left="ll")


def _largest(record: Record) -> str:
    registers, spills, shared = (
        max(kernel[name] for kernel in record["compiled"])
        for name in ("registers", "spill_bytes", "shared_bytes")
    )
    return f"{registers} / {spills} / {shared / 1024:.0f}"


def escape_tables(sets: list[CodeSet], dsl: str) -> Iterator[Table]:
    having = (code for code in sets if dsl in code.labels)
    for direction, same in itertools.groupby(having, lambda code: code.direction):
        tiers = list(same)
        counts = {
            name: [escapes(code.operators[name][dsl]["counted"]) for code in tiers]
            for name in tiers[0].operators
            if all(passed(code.operators.get(name, {}).get(dsl)) for code in tiers)
        }
        rows = [
            [escape(name), *(str(count) for uses in found for count in uses.values())]
            for name, found in counts.items()
        ]
        staying = " and ".join(
            f"{sum(not any(found[place].values()) for found in counts.values())} {code.tier}"
            for place, code in enumerate(tiers)
        )
        caption = (
            f"How often a kernel of {escape(tiers[0].labels[dsl])} leaves its tiling model "
            f"({direction}): to index a tensor's source, to use a pointer, or to read a program "
            f"id. Helpers count, and the tuned tier includes the plain. Of {len(counts)} "
            f"operators, {staying} never do."
        )
        headers = [("", "Operator"), *((code.tier, kind) for code in tiers for kind in ESCAPES)]
        if rows:
            yield Table(f"escapes-{direction}", caption, headers, [rows])
