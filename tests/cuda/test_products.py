"""The products' kernels, with tiles and layouts that the harness's trials do not reach."""

import contextlib
from unittest import mock

import pytest
import torch

import ops
from ops.shared import tuning
from tests.cuda.cpu import on_cpu
from tests.support import DEVICE, check, integers, random

thorough = pytest.mark.thorough
LAYOUTS = {
    "rows": lambda x: padded(x),
    "columns": lambda x: padded(x.mT).mT,
    "shifted": lambda x: torch.cat([x[..., :1], x], -1)[..., 1:],
    "strided": lambda x: torch.stack([x, x * torch.nan], -1)[..., 0],
}


def padded(tensor):
    """Its rows are aligned, and NaN lies behind each."""
    length = tensor.shape[-1]
    return torch.nn.functional.pad(tensor, (0, 8 - length % 8), value=torch.nan)[..., :length]


@pytest.fixture(autouse=True)
def _runner():
    with on_cpu() if DEVICE == "cpu" else contextlib.nullcontext():
        yield


def run(tier, operator, *args, launches, config=None, **kwargs):
    """Check a call, and that it took the launch of this module."""
    seen = []

    def chooser(tuner, arguments):
        seen.append(tuner.launch.__module__)
        return tuner.space.interpreted | (config or {})

    if tier == "tuned" and DEVICE == "cuda" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs Hopper")
    with tuning.forced(chooser):
        check(ops.get_backend("cuda", tier), operator, *args, **kwargs)
    assert set(seen) == {f"ops.cuda.{launches}"}


def few_multiprocessors(count):
    """So that each block takes several tiles."""
    return mock.patch("ops.cuda.tuned.persistent.multiprocessors", return_value=count)


@pytest.mark.rotate("dtype")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    ("left", "right"),
    [("rows", "rows"), ("columns", "columns"), ("shifted", "strided"), ("strided", "columns")],
)
def test_the_plain_product_reads_every_layout(left, right, dtype):
    input, mat2 = random(72, 136, dtype=dtype), random(136, 88, dtype=dtype)
    run("plain", "mm", LAYOUTS[left](input), LAYOUTS[right](mat2), launches="kernels.mm")


@pytest.mark.parametrize("layout", ["columns", pytest.param("rows", marks=thorough)])
@pytest.mark.parametrize(
    ("rows", "dtype"),
    [(72, torch.float32), *(pytest.param(m, torch.float16, marks=thorough) for m in (8, 40, 72))],
)
def test_every_plain_tile_takes_transposed_operands(layout, rows, dtype):
    operands = [LAYOUTS[layout](random(*shape, dtype=dtype)) for shape in ((rows, 40), (40, 88))]
    for _ in tuning.each_candidate():
        check(ops.get_backend("cuda", "plain"), "mm", *operands)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_tf32_has_fragments_of_its_own(layout):
    operands = (LAYOUTS[layout](random(*s, dtype=torch.float32)) for s in ((68, 44), (44, 76)))
    with mock.patch("ops.shared.machine.precision.tf32_allowed", return_value=True):
        input, mat2 = (matrix.copy_(matrix.half()) for matrix in operands)  # Exact in TF32.
        run("plain", "mm", input, mat2, launches="kernels.mm")


@pytest.mark.parametrize("left", ["rows", "columns"])
@pytest.mark.parametrize("right", ["rows", "columns"])
def test_persistent_blocks_take_several_tiles(left, right):
    input, mat2 = LAYOUTS[left](random(2, 130, 150)), LAYOUTS[right](random(2, 150, 136))
    with few_multiprocessors(2):
        run("tuned", "bmm", input, mat2, launches="tuned.persistent")


@pytest.mark.parametrize(
    ("tile", "k"),
    [
        ((128, 256, 2, 0), 584),
        pytest.param((192, 192, 1, 0), 72, marks=thorough),
        pytest.param((128, 192, 2, 0), 8, marks=thorough),
        pytest.param((64, 64, 1, 1), 200, marks=thorough),
    ],
)
@pytest.mark.parametrize(("addend", "n"), [((70, 264), 264), ((265,), 265)])
def test_a_tile_is_stored_during_the_next(tile, k, addend, n):
    config = dict(zip(("BLOCK_M", "BLOCK_N", "CLUSTER", "ONCE"), tile, strict=True))
    operands = random(*addend), random(70, k), random(n, k).T
    with few_multiprocessors(2):
        run("tuned", "addmm", *operands, 0.5, -2, launches="tuned.persistent", config=config)


@thorough
@pytest.mark.parametrize("right", ["rows", "strided"])
def test_unaligned_operands_are_copied_first(right):
    input, mat2 = random(259, 257).T, LAYOUTS[right](random(259, 261))
    run("tuned", "mm", input, mat2, launches="tuned.persistent")


@pytest.mark.parametrize("layout", ["rows", "columns", "shifted"])
def test_a_cluster_splits_a_thin_sum(layout):
    operands = random(72), random(19, 328), LAYOUTS[layout](random(328, 72))
    run("tuned", "addmm", *operands, 2, 0.5, launches="tuned.thin")


@pytest.mark.parametrize(("m", "k"), [(1, 1024), (3, 1096), (11, 2312)])
def test_a_vector_streams_the_weight(m, k):
    operands = random(m, 21), padded(random(m, k)), padded(random(21, k)).T
    run("tuned", "addmm", *operands, 2, 0.5, launches="tuned.vector")


@pytest.mark.parametrize("tier", ["plain", "tuned"])
@pytest.mark.parametrize(("m", "count"), [(5, 139), (13, 140)])
def test_gathers_read_the_listed_rows(tier, m, count):
    folder = "kernels" if tier == "plain" else tier
    weight, index = padded(random(90, 1032)), integers(torch.randint(90, (count,)).tolist())
    col = random(m, 1032), weight, index, random(90), "gelu"
    run(tier, "gather_matmul_col", *col, launches=f"{folder}.gather_matmul_col")
    row = random(m, count), weight[:, :200], index.int(), random(200)
    run(tier, "gather_matmul_row", *row, launches=f"{folder}.gather_matmul_row")


@pytest.mark.parametrize(
    ("tier", "size"), [("plain", 24), ("plain", 5), ("tuned", 64), ("tuned", 128)]
)
def test_chunks_may_repeat_and_the_last_be_short(tier, size):
    folder, d_out = "kernels" if tier == "plain" else tier, 3 * size + (8 if size == 24 else 3)
    input, grad, weight = random(70, 72), padded(random(70, d_out)), random(d_out, 72)
    chunks = integers([3, 1, 3]), size
    run(tier, "sparse_bwd_dw", input, grad, *chunks, launches=f"{folder}.sparse_bwd_dw")
    run(tier, "sparse_bwd_dx", grad, weight, *chunks, launches=f"{folder}.sparse_bwd_dx")
    run(
        tier, "sparse_bwd_dbias", random(70, 4 * size), *chunks, launches="kernels.sparse_bwd_dbias"
    )


@pytest.mark.parametrize("tier", ["plain", "tuned"])
@pytest.mark.parametrize(
    ("channels", "window", "options"),
    [
        (72, (3, 2), {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}),
        (19, (2, 3), {"padding": "same"}),
        (16, (3, 3), {"padding": 1, "channels_last": True}),
        pytest.param(16, (1, 1), {"stride": 3}, marks=thorough),
    ],
)
def test_windows_slide_across_rows_and_images(tier, channels, window, options):
    operands = random(3, channels, 7, 9), random(24, channels, *window), random(24)
    folder = "kernels" if tier == "plain" else tier
    run(tier, "conv2d", *operands, launches=f"{folder}.conv2d", **options)
