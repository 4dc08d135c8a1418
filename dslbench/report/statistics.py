"""Ratios of times, with intervals. The round is the unit: its samples are not independent."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dslbench.results.records import Timed, passed

TIE = 0.02
_RESAMPLES = 4000


@dataclass(frozen=True)
class Ratio:
    value: float
    resampled: np.ndarray
    paired: bool

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval."""
        low, high = np.percentile(self.resampled, [2.5, 97.5])
        return float(low), float(high)

    @property
    def tie(self) -> bool:
        return abs(self.value - 1) <= TIE


def compare(numerator: Timed | None, denominator: Timed | None) -> Ratio | None:
    """Paired by round if the two took turns in one run. Otherwise their rounds are unrelated."""
    if passed(numerator) and passed(denominator):
        return ratio_of(numerator.rounds, denominator.rounds, numerator.run == denominator.run)
    return None


@functools.cache
def ratio_of(numerator: tuple[float, ...], denominator: tuple[float, ...], paired: bool) -> Ratio:
    above, below = np.array(numerator), np.array(denominator)
    # Seeded by the data: the same each time, and independent between the cases of a mean.
    generator = np.random.default_rng(zlib.crc32(above.tobytes() + below.tobytes()))

    def resampled_medians(values: np.ndarray) -> np.ndarray:
        lower, upper = np.sort(values)[_middle_ranks(len(values))]
        return generator.permutation((lower + upper) / 2)

    if paired:
        return Ratio(float(np.median(above / below)), resampled_medians(above / below), paired=True)
    value = float(np.median(above) / np.median(below))
    return Ratio(value, resampled_medians(above) / resampled_medians(below), paired=False)


@functools.cache
def _middle_ranks(count: int) -> np.ndarray:
    """Which two of `count` sorted values a resample's median lies between, whatever they are."""
    ranks = np.sort(np.random.default_rng(0).integers(count, size=(count, _RESAMPLES)), axis=0)
    return ranks[[(count - 1) // 2, count // 2]]


def geometric_mean(ratios: Sequence[Ratio]) -> Ratio:
    return Ratio(
        float(np.exp(np.mean(np.log([ratio.value for ratio in ratios])))),
        np.exp(np.mean(np.log([ratio.resampled for ratio in ratios]), axis=0)),
        paired=all(ratio.paired for ratio in ratios),
    )
