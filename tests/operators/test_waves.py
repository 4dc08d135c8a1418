"""The rule that chooses a product's tile."""

import math

import pytest

from ops.shared.waves import Tile, best_tile

H100 = 132


@pytest.mark.parametrize(
    ("m", "n", "k"), [(128, 4096, 14336), (384, 8192, 8192), (512, 2048, 8192), (1100, 4096, 4096)]
)
def test_a_few_hundred_rows_fill_most_of_one_wave(m, n, k):
    rows, cols, strip = best_tile(1, m, n, k, H100, True)
    assert 0.85 * H100 <= math.ceil(m / rows) * math.ceil(n / (cols + strip)) <= H100


def test_a_large_product_takes_the_tile_that_reads_least():
    assert best_tile(1, 8192, 8192, 8192, H100, True) == Tile(128, 256, 0)


def test_a_language_may_do_without_strips():
    assert best_tile(1, 1100, 4096, 4096, H100, True).strip
    assert not best_tile(1, 1100, 4096, 4096, H100, False).strip
