"""The kernels on tensor cores. The CPU runs those of an A100, and those of Hopper are read."""

import re
import subprocess
from unittest import mock

import pytest
import torch
import triton

import ops
from ops.shared import tuning
from ops.shared.machine import internals
from ops.tilelang.runtime import TILELANG, compiler
from tests.support import ATTENTION, DEVICE, check, integers, random
from tests.tilelang.cpu import runnable

pytestmark = pytest.mark.every_case
thorough = pytest.mark.thorough


def ragged(*shape, dtype=torch.float16):
    """Its rows are aligned, and NaN lies behind each."""
    behind = 0, 8 - shape[-1] % 8
    wider = torch.nn.functional.pad(random(*shape, dtype=dtype), behind, value=torch.nan)
    return wider[..., : shape[-1]]


def shifted(*shape):
    return random(*shape[:-1], shape[-1] + 1)[..., 1:]


def float32(*shape):
    return random(*shape, dtype=torch.float32)


def blank(*shape):
    return torch.empty(shape, dtype=torch.float16, device=DEVICE)


def heads(make, count, key_count, length, keys, size):
    return make(2, count, length, size), *(make(2, key_count, keys, size) for _ in range(2))


def call(operator, arguments, *, tier="tuned", marks=thorough, **options):
    return pytest.param(tier, operator, arguments, options, marks=marks, id=f"{operator}-{tier}")


def blind_row():
    mask = random(5, 48) > -0.5
    mask[-1] = mask[0, :40] = False
    return mask


PORTABLE = [
    call("conv2d", lambda: (random(2, 48, 11, 9), random(72, 48, 3, 2), random(72), 1, (1, 2), 2)),
    call("conv2d", lambda: (random(3, 3, 9, 8), random(24, 8, 3, 3)[:, :3]), tier="plain"),
    call("mm", lambda: (float32(70, 100), float32(72, 100).T)),
    call(
        "addmm", lambda: (shifted(72), shifted(19, 200), random(72, 200).T, 0.5, -2), tier="plain"
    ),
    call("bmm", lambda: (random(2, 136, 40).mT, random(2, 136, 72))),
    call(ATTENTION, lambda: heads(float32, 4, 2, 37, 70, 24), is_causal=True, enable_gqa=True),
    call(ATTENTION, lambda: (*heads(random, 2, 2, 5, 48, 16), blind_row()), softcap=0.7),
    call(
        "conv2d",
        lambda: (random(2, 16, 9, 8), random(5, 16, 3, 2), random(5), (2, 1), (1, 2), (1, 2)),
        tier="plain",
    ),
    call(
        "conv2d", lambda: (random(2, 3, 9, 8), random(24, 3, 3, 3), None, 2, 1), channels_last=True
    ),
    call(
        "gather_matmul_col",
        lambda: (ragged(5, 77), ragged(9, 77), integers([8, 0, 8, 5]), random(9), "gelu"),
    ),
    call(
        "gather_matmul_row",
        lambda: (random(3, 1027), random(9, 24), integers([4] * 1000 + [7] * 27)),
    ),
    call("sparse_bwd_dw", lambda: (random(70, 40), ragged(70, 131), integers([5, 0, 5]), 24)),
    call("sparse_bwd_dx", lambda: (random(9, 45), random(45, 7), integers([3, 0, 3]), 12)),
    call("sparse_bwd_dbias", lambda: (random(9, 48), integers([3, 0, 3]), 12), marks=()),
]


@pytest.mark.parametrize(("tier", "operator", "arguments", "options"), PORTABLE)
def test_an_awkward_call_is_right_on_an_a100(tier, operator, arguments, options, monkeypatch):
    for module in "conv2d", "pipeline":
        monkeypatch.setattr(f"ops.tilelang.tuned.{module}.capability", lambda _: (8, 0))
    with runnable():
        check(ops.get_backend("tilelang", tier), operator, *arguments(), **options)


ON_HOPPER = [
    call("mm", lambda: (random(4001, 200), random(200, 4040))),
    call("addmm", lambda: (random(305), random(301, 303), random(303, 305))),
    call("addmm", lambda: (random(40, 520), random(40, 4096), random(520, 4096).T, 0.5, -2)),
    call("bmm", lambda: (random(3, 296, 136).mT, random(3, 200, 296).mT)),
    call(ATTENTION, lambda: heads(random, 50, 50, 331, 197, 48)),
    call(ATTENTION, lambda: heads(random, 6, 2, 300, 500, 72), is_causal=True, enable_gqa=True),
    call(ATTENTION, lambda: heads(random, 9, 9, 1100, 130, 256), is_causal=True),
    call("conv2d", lambda: (random(3, 64, 15, 12), random(24, 64, 3, 3), random(24), 2, 1)),
    call("conv2d", lambda: (random(3, 128, 15, 12), random(70, 128, 3, 3), None, 1, 1, 2)),
    call("sparse_bwd_dx", lambda: (random(300, 232), random(232, 328), integers([3, 0, 3]), 64)),
]


@pytest.mark.gpu
@pytest.mark.parametrize(("tier", "operator", "arguments", "options"), ON_HOPPER)
def test_every_schedule_is_right_at_the_edges(tier, operator, arguments, options):
    for _ in tuning.each_candidate():
        check(ops.get_backend("tilelang", tier), operator, *arguments(), **options)


def launches(operator, *arguments, tier="tuned", **options):
    """Each with its first candidate. None is compiled."""
    calls, token = [], internals.compiling.set(True)  # That admits CPU tensors.
    noted = mock.patch.object(TILELANG, "run", lambda call, _: calls.append(call))
    hopper = mock.patch("ops.tilelang.tuned.pipeline.capability", return_value=(9, 0))
    try:
        with noted, hopper, tuning.forced(tuning.likeliest):
            ops.get_backend("tilelang", tier).operators[operator](*arguments, **options)
    finally:
        internals.compiling.reset(token)
    return calls


def last_kernel(*arguments, **options):
    function = launches(*arguments, **options)[-1].function
    return function.__module__.removeprefix("ops.tilelang.")


@pytest.mark.parametrize(
    ("window", "geometry", "kernel"),
    [
        ((3, 3), {"padding": 1, "stride": 2}, "windows"),
        ((3, 3), {"padding": 1, "dilation": 2}, "windows"),
        ((3, 3), {"padding": 0, "stride": 2}, "conv2d"),
        ((3, 3), {"padding": 2}, "conv2d"),
        ((3, 3), {"padding": (1, 0)}, "conv2d"),
        ((2, 2), {"padding": "same"}, "conv2d"),
        ((3, 1), {}, "conv2d"),
        ((7, 7), {}, "conv2d"),
        ((1, 1), {"channels_last": True}, "persistent"),
    ],
)
def test_im2col_gets_only_the_middle_of_a_padded_image(window, geometry, kernel):
    operands = blank(2, 64, 14, 14), blank(64, 64, *window)
    assert last_kernel("conv2d", *operands, **geometry) == f"tuned.{kernel}"


def test_no_tensor_map_describes_an_expanded_or_a_shifted_tensor():
    query, key, value = heads(blank, 2, 2, 64, 64, 64)
    assert last_kernel(ATTENTION, query, key, value) == f"tuned.{ATTENTION}"
    assert last_kernel(ATTENTION, query, key[:1], value[:1]) == f"kernels.{ATTENTION}"
    assert last_kernel("mm", blank(72, 64), blank(64, 64)) == "tuned.persistent"
    assert last_kernel("mm", shifted(72, 64), blank(64, 64)) == "kernels.mm"


def test_one_compilation_serves_products_of_many_sizes():
    sizes = (4096, 4096, 4096), (8192, 1000, 2048), (4000, 64, 8192)
    calls = [launches("mm", blank(m, k), blank(k, n))[0] for m, k, n in sizes]
    assert len({call.signature for call in calls}) == 1


def for_an_h100(*arguments, **options):
    """The last kernel's instructions."""
    binary = compiler.build(*launches(*arguments, **options)[-1][:3], (9, 0))
    assert binary.resources.spill_bytes == 0
    command = triton.knobs.nvidia.nvdisasm.path, "-c", binary.cubin
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("tier", "operator", "arguments", "options"),
    [
        call("mm", lambda: (blank(4096, 4096), blank(4096, 4096)), marks=()),
        call("mm", lambda: (blank(4096, 4096), blank(4096, 4096)), tier="plain"),
        call(ATTENTION, lambda: heads(blank, 4, 4, 1024, 1024, 64), tier="plain"),
        call("conv2d", lambda: (blank(4, 512, 14, 14), blank(512, 512, 3, 3))),
        call("sparse_bwd_dx", lambda: (blank(256, 512), blank(512, 256), integers([3, 0]), 64)),
    ],
)
def test_hopper_loads_in_bulk_and_queues_its_products(tier, operator, arguments, options):
    code = for_an_h100(operator, *arguments(), tier=tier, **options)
    assert "UTMALDG" in code
    # Where ptxas cannot follow an accumulator, it waits after each product.
    assert 0 < 2 * code.count("WARPGROUP.DEPBAR") <= code.count("HGMMA")


@thorough
@pytest.mark.parametrize("size", [64, 128, 256])
def test_attention_takes_its_exponentials_while_a_product_runs(size):
    code = for_an_h100(ATTENTION, *heads(blank, 4, 4, 1024, 1024, size), is_causal=True)
    overlapped = re.search(r"DEPBAR.LE gsb0, 0x1(.*?)DEPBAR.LE gsb0, 0x0", code, re.DOTALL)[1]
    assert overlapped.count("MUFU.EX2") >= 32


@thorough
@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        ("gather_matmul_col", lambda: (blank(16, 1024), blank(99, 1024), integers([0] * 64))),
        ("gather_matmul_row", lambda: (blank(16, 64), blank(99, 1024), integers([0] * 64))),
        ("sparse_bwd_dw", lambda: (blank(512, 256), blank(512, 512), integers([3, 0]), 64)),
        ("sparse_bwd_dx", lambda: (blank(256, 512), blank(512, 256), integers([3, 0]), 64)),
    ],
)
def test_both_factors_of_a_gathered_product_load_ahead(operator, arguments):
    source = compiler.source(*launches(operator, *arguments(), tier="plain")[-1][:3], (9, 0))
    assert set(re.findall(r"cp_async_gs\w*<16>\W+half_t\W+(\w+)", source)) == {"left", "right"}


@thorough
def test_a_product_past_32_bits_takes_no_bulk_copy():
    tall = blank(2**25, 64)  # No page of it is touched.
    source = compiler.source(*launches("mm", tall, blank(64, 64))[-1][:3], (9, 0))
    assert "int64_t m" in source
    assert "tma_load" not in source
