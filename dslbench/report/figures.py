"""Every figure, as a vector PDF with embedded fonts, and as a PNG."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib

from dslbench.report import bar_charts, line_charts, scatter_charts
from dslbench.report.looks import Style
from dslbench.report.paper import Paper

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "figure.titlesize": 8.5,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def write_all(paper: Paper, folder: Path) -> list[str]:
    """Return the figures' names."""
    style, kinds = Style(paper), (scatter_charts, bar_charts, line_charts)
    drawings = dict(drawing for kind in kinds for drawing in kind.drawings(paper, style))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        for name, draw in drawings.items():
            figure = draw()
            figure.savefig(folder / f"{name}.png", dpi=170)
            figure.set_layout_engine("none")  # It is laid out, and that takes most of the time.
            figure.savefig(folder / f"{name}.pdf")
    return list(drawings)
