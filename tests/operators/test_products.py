"""The tuned products, in every layout that they take."""

import itertools

import pytest

import ops
from ops.shared import tuning, waves
from ops.shared.views import relayout
from tests.support import DSLS, check, random, small_blocks

pytestmark = pytest.mark.parametrize("name", DSLS)


def matrix(rows, cols, transposed, batch=()):
    return random(*batch, cols, rows).mT if transposed else random(*batch, rows, cols)


def launched(name, operator, *args, **kwargs):
    """Check a call, and return the files of the launches that were tuned for it."""
    files = []

    def chooser(tuner, arguments):
        files.append(tuner.launch.__module__.removeprefix(f"ops.{name}."))
        return small_blocks(tuner, arguments)

    with tuning.forced(chooser):
        check(ops.get_backend(name), operator, *args, **kwargs)
    assert all(file.startswith("tuned.") for file in files)
    return files


@pytest.mark.parametrize(("left", "right"), [*itertools.product([False, True], repeat=2)])
def test_aligned_operands_are_read_in_place(name, left, right):
    files = launched(name, "mm", matrix(272, 256, left), matrix(256, 288, right))
    assert len(files) == 1


@pytest.mark.parametrize(("left", "right"), [(False, False), (True, True), (False, True)])
def test_large_unaligned_operands_are_padded(name, left, right):
    files = launched(name, "mm", matrix(257, 259, left), matrix(259, 261, right))
    assert files[:2] == ["tuned.copying"] * 2


@pytest.mark.thorough("ninetoothed")
def test_a_batch_of_unaligned_operands(name):
    operands = matrix(257, 259, False, [2]), matrix(259, 256, True, [2])
    assert "tuned.copying" in launched(name, "bmm", *operands)


@pytest.mark.parametrize("shape", [(144,), (130, 1), (), (130, 144)])
def test_every_kind_of_addend(name, shape):
    operands = matrix(130, 32, False), matrix(32, 144, True)
    launched(name, "addmm", random(*shape), *operands, beta=-2, alpha=0.5)


def test_an_unaligned_bias(name):
    launched(name, "addmm", random(261), matrix(257, 256, False), matrix(256, 261, True))


@pytest.mark.parametrize(("inner", "parts"), [(256, 4), (96, 2), (48, 1), (50, 1)])
@pytest.mark.parametrize("bias", [False, True])
def test_a_thin_product_splits_where_its_parts_stay_aligned(name, inner, parts, bias):
    input, weight = random(2, 1, inner), random(300, inner)
    assert len(relayout.split_inner(input[:, 0], weight.T, 4)[0]) == parts
    args = (input, weight, random(300)) if bias else (input, weight)
    assert launched(name, "linear", *args) == ["tuned.thin"]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("bias", [False, True])
def test_one_or_two_rows_by_a_long_weight(name, rows, bias):
    args = random(rows, 2 * 1100)[:, ::2], random(37, 1100), *[random(74)[::2]] * bias
    assert launched(name, "linear", *args) == ["tuned.vector"]


@pytest.mark.rotate("name")
@pytest.mark.parametrize("tile", waves.TILES, ids=str)
def test_every_tile_of_the_rule(name, tile, monkeypatch):
    def best_tile(*sizes):
        return tile if sizes[-1] else tile._replace(strip=0)

    monkeypatch.setattr(waves, "best_tile", best_tile)
    with tuning.forced(tuning.likeliest):
        check(ops.get_backend(name), "linear", random(130, 96), random(400, 96), random(400))
