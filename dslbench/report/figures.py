"""Every figure, as a vector PDF with embedded fonts, and as a PNG."""

import functools
import gc
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, fontManager
from pypdfium2 import PdfDocument

from dslbench.report.chapter import Drawings

_FONT = "DejaVu Sans"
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
    "text.hinting": "none",  # The layout would measure a label as narrower than a PDF has it.
    "text.parse_math": False,
}
# Starting a process costs as much as drawing a few figures.
_FIGURES_FOR_A_PROCESS = 8
_DOTS_PER_INCH = 150


def write_all(named: Drawings, folder: Path, processes: int = 1) -> None:
    with tempfile.NamedTemporaryFile(suffix=".ttf") as font:
        _cut_latin_font(font.name)
        work = functools.partial(_write, folder, font.name), named, named.values()
        if (processes := min(processes, len(named) // _FIGURES_FOR_A_PROCESS)) > 1:
            spawn = multiprocessing.get_context("spawn")
            # At its default threshold, the collector takes a fifth of the time.
            with ProcessPoolExecutor(processes, spawn, gc.set_threshold, (200_000,)) as pool:
                list(pool.map(*work))
        else:
            list(map(*work))


def _cut_latin_font(path: str) -> None:
    """Each PDF's glyphs are cut from its font. From a whole one, that takes a third of the time."""
    options = subset.Options(layout_features=["kern"])
    options.drop_tables += ["FFTM"]
    with subset.load_font(findfont(_FONT), options) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(unicodes=range(256))
        cutter.subset(font)
        font.save(path)


def _write(folder: Path, latin_font: str, name: str, draw: Callable[[], Figure]) -> None:
    if (entry := FontEntry(latin_font, name=Path(latin_font).stem)) not in fontManager.ttflist:
        fontManager.ttflist.append(entry)
    with matplotlib.rc_context(_STYLE | {"font.family": [entry.name, _FONT]}):
        draw().savefig(pdf := folder / f"{name}.pdf")
    with PdfDocument(pdf) as document:  # Far quicker than drawing it again.
        image = document[0].render(scale=_DOTS_PER_INCH / 72).to_pil()
        image.save(folder / f"{name}.png", compress_level=3)
