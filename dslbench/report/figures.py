"""Every figure, as a vector PDF with embedded fonts, and as a PNG."""

import functools
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from dslbench.report import bar_charts, line_charts, scatter_charts
from dslbench.report.looks import Style
from dslbench.report.paper import Paper

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "figure.titlesize": 8.5,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
# Starting a process costs as much as drawing a few figures.
_FIGURES_FOR_A_PROCESS = 8


def write_all(paper: Paper, folder: Path, processes: int = 1) -> list[str]:
    """Return the figures' names."""
    style, kinds = Style(paper), (scatter_charts, bar_charts, line_charts)
    drawings = dict(drawing for kind in kinds for drawing in kind.drawings(paper, style))
    write = functools.partial(_write, folder)
    if (processes := min(processes, len(drawings) // _FIGURES_FOR_A_PROCESS)) > 1:
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            return list(pool.map(write, drawings, drawings.values()))
    return list(map(write, drawings, drawings.values()))


def _write(folder: Path, name: str, draw: Callable[[], Figure]) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = draw()
        for text in figure.findobj(Text):
            text.set_fontfeatures(["-liga"])  # A ligature would embed the font a second time.
        figure.savefig(folder / f"{name}.png", dpi=170)
        figure.savefig(folder / f"{name}.pdf")
    return name
