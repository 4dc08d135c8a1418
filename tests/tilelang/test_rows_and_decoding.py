"""The kernels on elements and rows, and those of a decoding step: compiled, and run."""

import functools
import math
import re

import pytest
import torch

import ops
from dslbench import cli
from dslbench.cases.catalog import case_named
from dslbench.measure import limits, settings, trials
from ops.shared import tuning
from ops.tilelang.kernels.cache_attention import cache_attention
from ops.tilelang.runtime import compiler
from ops.toolkit import dependent_launches
from tests.support import CACHE_WRITE, DEVICE, ROTARY, check, integers, random
from tests.tilelang.cpu import runnable

STREAMING = (
    "add",
    "silu",
    "swiglu",
    "softmax",
    "rms_norm",
    "fused_add_rms_norm",
    ROTARY,
    CACHE_WRITE,
)
thorough = functools.partial(pytest.param, marks=pytest.mark.thorough)


@pytest.fixture(params=ops.TIERS)
def operators(request):
    with runnable():
        yield ops.get_backend("tilelang", request.param)


@pytest.fixture
def tuned():
    with runnable():
        yield ops.get_backend("tilelang")


@pytest.mark.thorough
@pytest.mark.parametrize("operator", [*STREAMING, "cache_attention"])
def test_at_the_paper_size_it_loads_vectors_and_spills_nothing(operator, monkeypatch):
    def build(*what):
        binaries.append(real(*what))
        return binaries[-1]

    binaries, real, case = [], compiler.build, case_named(operator)
    monkeypatch.setattr(compiler, "build", build)
    blank = functools.partial(limits._blank, getattr(torch, case.dtype))
    function = ops.get_backend("tilelang").operators[operator]
    limits.compiled(case, function, case.arguments(blank, *case.full), tuning.likeliest)
    vector = "uint2" if operator == CACHE_WRITE else "uint4"
    assert re.search(rf"= \*\({vector}\*\)\((input|a|query) \+", binaries[0].source)
    assert [binary.resources.spill_bytes for binary in binaries] == [0] * len(binaries)


@pytest.mark.parametrize("operator", [STREAMING[0], *map(thorough, STREAMING[1:])])
def test_passes_the_trial_on_sliced_tensors(operator):
    scope = settings.choose_scope(cli.parse(["check", "--backends", "tilelang"]), DEVICE)
    by_tier = trials.subjects(operator, "tilelang")
    with runnable():
        for subject in {by_tier[tier] for tier in ops.TIERS}:
            (trial,) = trials.try_all(scope, subject, trials.Share(brief=True))
            assert (trial.status, trial.reason) == ("ok", "")


@pytest.mark.thorough
@pytest.mark.parametrize("length", [100, 16400])
def test_softmax_of_rows_with_infinities_and_extremes(operators, length):
    rows = random(4, length, dtype=torch.float32)
    rows[0, : length - 30] = rows[1] = -math.inf
    rows[2] = torch.finfo(rows.dtype).min
    check(operators, "softmax", rows)


@pytest.mark.thorough
def test_norms_of_rows_that_no_view_merges(operators):
    input, residual = random(2, 3, 5, 72).transpose(1, 2)
    check(operators, "rms_norm", input, random(72), unit_offset=True)
    check(operators, "fused_add_rms_norm", input, residual)


@pytest.mark.thorough
@pytest.mark.parametrize("interleaved", [False, True])
def test_rotation_by_float32_tables(tuned, interleaved):
    tables = random(2, 2, 5, 40, dtype=torch.float32)
    check(tuned, ROTARY, random(2, 5, 3, 80), *tables, interleaved)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_attention_reads_nothing_outside_a_rows_extent(tuned, dtype):
    query, (keys, values) = random(2, 4, 2, 24, dtype=dtype), random(2, 2, 2, 300, 24, dtype=dtype)
    extents = integers([9, 70]), integers([10, 290])
    expected = check(tuned, "cache_attention", query, keys, values, *extents, window=200)
    for row, (start, end) in enumerate(zip(*extents, strict=True)):
        for cache in (keys, values):
            cache[row, :, :start] = cache[row, :, end:] = math.nan
    assert torch.equal(tuned.cache_attention(query, keys, values, *extents, window=200), expected)


@pytest.mark.thorough
def test_a_cache_of_over_two_billion_elements_gets_64_bit_offsets():
    query = torch.empty(2, 8, 1, 4, 16, dtype=torch.float16)
    cache, ends = query.new_empty(2, 8, 2**24, 16), torch.tensor([3, 4])
    tile = {"BLOCK_M": 16, "BLOCK_N": 32, "STAGES": 2, "THREADS": 32}
    tensors = query, cache, cache, ends, ends, query[None], None
    source = cache_attention.source(*tensors, 1.0, 9, "ieee", **tile)
    assert "int64_t key_cache_stride_0" in source


@pytest.mark.parametrize(("m", "k"), [(2, 2056), thorough(1, 1024), thorough(5, 328)])
def test_a_product_of_few_rows_with_ragged_edges(tuned, m, k):
    check(tuned, "addmm", random(37), random(m, k), random(37, k).T, 0.5, 2.0)


@pytest.mark.thorough
@pytest.mark.parametrize("m", [2, 8])
def test_a_product_of_few_rows_starts_on_its_weight_before_it_waits(m, monkeypatch):
    sources = []
    monkeypatch.setattr(
        "ops.tilelang.runtime.TILELANG.run",
        lambda call, device: sources.append(compiler.source(*call[:3], (9, 0))),
    )
    with runnable(), tuning.forced(tuning.likeliest), dependent_launches():
        ops.get_backend("tilelang").mm(random(m, 1024), random(64, 1024).T)
    before = sources[0].rpartition("__launch_bounds__")[2].partition("{")[2]
    before, wait, _ = before.partition("cudaGridDependencySynchronize")
    assert wait
    assert "weight" in before
    assert "input" not in before
