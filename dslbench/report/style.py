"""How each backend is drawn. Its hatch, marker and dash tell it apart where colour is lost."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dslbench.report.paper import Paper
from dslbench.results.names import RESERVED
from ops import BASELINE

_POINTS_PER_INCH = 72.27


class Look(NamedTuple):
    colour: str
    hatch: str
    marker: str
    dash: str


# The colours are Okabe and Ito's, which the colour-blind can tell apart.
_OF_DSLS = (
    Look("#0072B2", "", "o", "-"),
    Look("#E69F00", "//////", "s", "--"),
    Look("#009E73", "\\\\\\\\\\\\", "^", "-."),
    Look("#CC79A7", "||||||", "D", "--"),
    Look("#56B4E9", "xxxxxx", "v", "-"),
    Look("#D55E00", "......", "P", "-."),
)
_OTHERS = dict.fromkeys(RESERVED, Look("#BBBBBB", "", "*", "-"))
_OTHERS[BASELINE] = Look("#333333", "|||", "X", ":")
_OURS = ("ninetoothed", "triton", "helion", "liger")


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

    def figure(self, height: float) -> Figure:
        return Figure(figsize=(self.inches, height), layout="constrained")

    def wrap(self, text: str, share: float = 1) -> str:
        return textwrap.fill(text, int(15 * self.inches * share))

    def finish(self, figure: Figure, title: str, legend: Sequence[Artist]) -> Figure:
        figure.suptitle(self.wrap(title))
        if legend:
            widest = max(len(str(handle.get_label())) for handle in legend)
            most = max(int(self.inches / (0.5 + 0.062 * widest)), 1)
            columns = math.ceil(len(legend) / math.ceil(len(legend) / most))
            figure.legend(handles=legend, loc="outside lower center", ncols=columns)
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # Or each format would lay it out, and draw it, again.
        return figure
