"""How each backend is drawn. Its hatch, marker and dash tell it apart where colour is lost."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dslbench.report.paper import Paper
from dslbench.results.names import COMPILED, RESERVED
from ops import BASELINE

_POINTS_PER_INCH = 72.27


class Look(NamedTuple):
    colour: str
    hatch: str
    marker: str
    dash: tuple[float, ...]
    """The lengths of its strokes and gaps."""


# The colours are Okabe and Ito's, and then Tol's, which the colour-blind can tell apart.
_OF_DSLS = (
    Look("#0072B2", "", "o", ()),
    Look("#E69F00", "//////", "s", (4, 1.5)),
    Look("#009E73", "\\\\\\\\\\\\", "^", (6, 1.5, 1, 1.5)),
    Look("#CC79A7", "||||||", "D", (2, 2)),
    Look("#D55E00", "......", "P", (9, 2)),
    Look("#56B4E9", "xxxxxx", "v", (4, 1.5, 1, 1.5, 1, 1.5)),
    Look("#882255", "//", "p", (6, 1.5, 3, 1.5)),
    Look("#999933", "\\\\", "<", (3, 4)),
    Look("#332288", "xx", ">", (9, 1.5, 1, 1.5, 1, 1.5)),
    Look("#44AA99", "oo", "d", (2, 1, 2, 4)),
)
_OURS = ("ninetoothed", "triton", "helion", "liger", "cuda", "tilelang", "gluon")
_OTHERS = dict.fromkeys(RESERVED, Look("#BBBBBB", "", "*", ()))
_OTHERS[BASELINE] = Look("#333333", "|||", "X", (1, 1.5))
_OTHERS[COMPILED] = Look("#777777", "+++", "h", (1, 3))


class Style:
    """What all figures share: a look for each backend, and the paper's width."""

    def __init__(self, paper: Paper) -> None:
        # Ours keep their looks, whoever else takes part.
        ours = dict(zip(map(paper.alias, _OURS), _OF_DSLS, strict=False))
        taken = [look for name, look in ours.items() if name in paper.labels]
        spare = itertools.cycle([look for look in reversed(_OF_DSLS) if look not in taken])
        self.looks = ours | _OTHERS
        self.looks |= {name: next(spare) for name in sorted(paper.labels) if name not in self.looks}
        self.inches = paper.page.width / _POINTS_PER_INCH
        self.column_inches = paper.page.column_width / _POINTS_PER_INCH

    def figure(self, height: float) -> Figure:
        return Figure(figsize=(self.inches, height), layout="constrained")

    def wrap(self, text: str, share: float = 1) -> str:
        return textwrap.fill(text, int(15 * self.inches * share))

    def finish(self, figure: Figure, title: str, legend: Sequence[Artist], size: int = 8) -> Figure:
        """`size` is the legend's, in points."""
        if title:
            figure.suptitle(self.wrap(title))
        if legend:
            widest = max(len(str(handle.get_label())) for handle in legend)
            most = max(int(figure.get_figwidth() / (size * (0.055 + 0.0078 * widest))), 1)
            columns = math.ceil(len(legend) / math.ceil(len(legend) / most))
            place: dict[str, Any] = {"loc": "outside lower center", "columnspacing": 1.2}
            figure.legend(handles=legend, ncols=columns, fontsize=size, **place)
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # Or each format would lay it out, and draw it, again.
        return figure
