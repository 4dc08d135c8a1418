"""The tuning tables. A block's threads and the work of each are chosen here, not by a compiler."""

from ops.toolkit import Space, spaces

_ELEMENTWISE = [
    {"THREADS": threads, "STEPS": steps}
    for threads, steps in ((128, 1), (128, 2), (256, 2), (256, 4))
]
ELEMENTWISE = Space(spaces.ELEMENTWISE.sizes, lambda sizes, dtype: _ELEMENTWISE, _ELEMENTWISE[1])
