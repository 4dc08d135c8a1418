"""Ratios of times, with intervals. The round is the unit: its samples are not independent."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Sequence

import numpy as np

from dslbench.results.records import Timed, passed

TIE = 0.02
_DRAWS = 4000
_FEWEST_FOR_RANKS = 6
"""With fewer rounds, even the least and the greatest hold the median less than 95 times in 100."""
_FEWEST_TO_RESAMPLE = 5
"""With fewer tasks, the resampled means show little but the tasks themselves."""


@dataclasses.dataclass(frozen=True)
class Ratio:
    value: float
    draws: np.ndarray
    """Of its logarithm, such that any share of them holds the true one at least that often."""
    paired: bool
    borrowed: bool = False
    """Whether a side hands arithmetic to PyTorch."""
    by_elapsed_time: bool = False
    parts: tuple["Ratio", ...] = ()
    """Of a mean, each task's."""

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        """At 95%. A single round bounds nothing."""
        if np.isnan(self.draws).any():
            return 0, math.inf
        low, high = np.exp(np.percentile(self.draws, [2.5, 97.5]))
        return float(min(low, self.value)), float(max(high, self.value))

    @functools.cached_property
    def interval_over_tasks(self) -> tuple[float, float] | None:
        """At 95%, by the percentile bootstrap: how far a mean hangs on the choice of its tasks."""
        if len(self.parts) < _FEWEST_TO_RESAMPLE:
            return None
        logarithms = np.log(sorted(part.value for part in self.parts))
        samples = np.random.default_rng(0).choice(logarithms, (5 * _DRAWS, len(logarithms)))
        low, high = np.exp(np.percentile(samples.mean(axis=1), [2.5, 97.5]))
        return float(low), float(high)

    @property
    def worst(self) -> "Ratio":
        return min(self.parts, key=lambda part: part.value, default=self)

    def over(self, other: "Ratio") -> "Ratio":
        """Of two speed-ups over one baseline, the first's over the second."""
        return Ratio(self.value / other.value, self.draws - other.draws, paired=False)

    @property
    def tie(self) -> bool:
        return abs(self.value - 1) <= TIE


def compare(numerator: Timed | None, denominator: Timed | None) -> Ratio | None:
    """Paired by round if the two took turns in one run. Otherwise their rounds are unrelated."""
    if not (passed(numerator) and passed(denominator)):
        return None
    if (elapsed := numerator.by_elapsed_time) != denominator.by_elapsed_time:
        return None
    ratio = ratio_of(numerator.rounds, denominator.rounds, numerator.run == denominator.run)
    borrowed = bool(numerator.pytorch_ops or denominator.pytorch_ops)
    if borrowed or elapsed:
        return dataclasses.replace(ratio, borrowed=borrowed, by_elapsed_time=elapsed)
    return ratio


@functools.cache
def ratio_of(numerator: tuple[float, ...], denominator: tuple[float, ...], paired: bool) -> Ratio:
    above, below = np.array(numerator), np.array(denominator)
    # Seeded by the data: the same each time, and independent between the cases of a mean.
    generator = np.random.default_rng(zlib.crc32(above.tobytes() + below.tobytes()))

    def draws(values: np.ndarray) -> np.ndarray:
        return generator.permutation(_likely_medians(np.log(values)))

    if paired:
        return Ratio(float(np.median(above / below)), draws(above / below), paired=True)
    value = float(np.median(above) / np.median(below))
    return Ratio(value, draws(above) - draws(below), paired=False)


def geometric_mean(ratios: Sequence[Ratio]) -> Ratio:
    return Ratio(
        float(np.exp(np.mean(np.log([ratio.value for ratio in ratios])))),
        np.mean([ratio.draws for ratio in ratios], axis=0),
        paired=all(ratio.paired for ratio in ratios),
        borrowed=any(ratio.borrowed for ratio in ratios),
        by_elapsed_time=any(ratio.by_elapsed_time for ratio in ratios),
        parts=tuple(ratios),
    )


def _likely_medians(values: np.ndarray) -> np.ndarray:
    """By the sign test, which assumes nothing of the noise. With few rounds, by Student's t."""
    if (count := len(values)) >= _FEWEST_FOR_RANKS:
        return np.sort(values)[_ranks(count)]
    if count == 1:
        return np.full(_DRAWS, np.nan)
    return values.mean() + values.std(ddof=1) / math.sqrt(count) * _student(count - 1)


@functools.cache
def _ranks(count: int) -> np.ndarray:
    """The values below the median are binomial. Each draw takes the next value outwards."""
    below = _quantiles(np.random.default_rng(0).binomial(count, 0.5, 100 * _DRAWS))
    return np.clip(below - (below < count / 2), 0, count - 1)


@functools.cache
def _student(freedom: int) -> np.ndarray:
    return _quantiles(np.random.default_rng(0).standard_t(freedom, 100 * _DRAWS))


def _quantiles(sample: np.ndarray) -> np.ndarray:
    return np.sort(sample)[50::100]
