"""The tuner, its timer, and the winners that it has found or that come with it."""

from ops.shared.tuning.tuner import (
    BUDGET_VARIABLE,
    DEFAULT_BUDGET,
    RETUNE_VARIABLE,
    NoFitError,
    Sizes,
    Space,
    Tuner,
    autotune,
    budget,
    each_candidate,
    forced,
    likeliest,
    recorded,
    retuning,
    steered,
)

__all__ = [
    "BUDGET_VARIABLE",
    "DEFAULT_BUDGET",
    "RETUNE_VARIABLE",
    "NoFitError",
    "Sizes",
    "Space",
    "Tuner",
    "autotune",
    "budget",
    "each_candidate",
    "forced",
    "likeliest",
    "recorded",
    "retuning",
    "steered",
]
