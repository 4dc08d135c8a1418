"""Every figure, as PDF and PNG, with one colour for each backend."""

import itertools
from pathlib import Path
from typing import Any

import matplotlib

from dslbench.report import bar_charts, line_charts
from dslbench.report.views import labels
from dslbench.results import STOCK, YARDSTICKS, Results
from ops import BASELINE

# From Okabe and Ito's palette, which the colour-blind can tell apart.
_DSL_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_FIRST = ("ninetoothed", "triton")  # They keep their colours, whoever else takes part.
_OTHER_COLOURS = {BASELINE: "#555555", **dict.fromkeys((STOCK, *YARDSTICKS), "#BBBBBB")}
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "figure.titlesize": 8.5,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def write_all(results: Results, folder: Path) -> None:
    found = [name for name in labels(results.records.values()) if name not in _OTHER_COLOURS]
    dsls = dict.fromkeys([*_FIRST, *found])
    colours = dict(zip(dsls, itertools.cycle(_DSL_COLOURS))) | _OTHER_COLOURS
    with matplotlib.rc_context(_STYLE):
        for charts in (bar_charts, line_charts):
            for name, figure in charts.draw_all(results, colours):
                for suffix in ("pdf", "png"):
                    figure.savefig(folder / f"{name}.{suffix}", dpi=170)
