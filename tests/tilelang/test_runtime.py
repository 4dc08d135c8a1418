"""What a compilation knows of its arguments, its cache, and its launches."""

import pytest
import tilelang
import tilelang.language as T
import torch

from dslbench.experiments.code import CodeRecord
from dslbench.experiments.code.command import count
from ops.shared.machine import internals, toolchain
from ops.shared.planning.script import record
from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.runtime import aligned, compiler, jit
from ops.tilelang.runtime.signature import Symbol, specialise
from ops.toolkit import DoesNotFitError, dependent_launches
from tests.support import DEVICE, random
from tests.tilelang.cpu import runnable


@jit(input="m N", output="m N")
def scale(input: T.Tensor, output: T.Tensor, factor: T.float32, ROWS: int = 16):
    m, N = input.shape
    with T.Kernel(T.ceildiv(m, ROWS), threads=128) as block:
        tile = T.alloc_shared((ROWS, N), input.dtype)
        wait_for_inputs()
        T.copy(input[block * ROWS, 0], tile)
        for i, j in T.Parallel(ROWS, N):
            tile[i, j] *= factor
        T.copy(tile, output[block * ROWS, 0])


def blank(*shape):
    return torch.empty(shape, dtype=torch.float16)


def signature_of(tensor, pattern):
    return specialise({"x": tensor}, {"x": pattern}, {})[0]


def buffer_of(tensor, pattern):
    return dict(signature_of(tensor, pattern).parameters)["x"]


def test_one_signature_serves_every_number_of_keys():
    assert len({signature_of(blank(2, 3, keys, 64), "B H keys D") for keys in (2, 8, 77)}) == 1
    buffer = buffer_of(blank(2, 3, 77, 64), "B H keys D")
    assert buffer.shape == (2, 3, Symbol("keys", 1), 64)
    assert buffer.strides == (Symbol("x_stride_0", 8), Symbol("x_stride_1", 8), 64, 1)


@pytest.mark.parametrize(("size", "divisor"), [(24, 8), (28, 1)])
def test_an_adjacent_size_keeps_the_divisor_that_wide_loads_need(size, divisor):
    assert buffer_of(blank(size), "n ...").shape == (Symbol("n", divisor),)


@pytest.mark.parametrize("tensor", [blank(4, 72)[:, 1:65], blank(4, 63)], ids=["address", "rows"])
def test_no_stride_of_a_misaligned_tensor_is_known(tensor):
    assert not aligned(tensor)
    assert buffer_of(tensor, "m n").strides == (Symbol("x_stride_0", 1), Symbol("x_stride_1", 1))


def test_sizes_that_break_the_pattern_are_named():
    with pytest.raises(ValueError, match="m is 3, but 4 in output"):
        scale(blank(3, 64), blank(4, 64), 2.0)
    with pytest.raises(ValueError, match="rank 3 does not have the sizes 'm N'"):
        scale(blank(3, 1, 64), blank(3, 64), 2.0)


def test_only_aligned_tensors_move_in_bulk():
    assert "tma_store" in scale.source(blank(3, 64), blank(3, 64), 2.0)
    shifted = blank(3, 72)[:, 1:65]
    source = scale.source(shifted, shifted, 2.0)
    assert "tma_store" not in source
    assert "(input + " not in source


def test_a_large_tensor_gets_64_bit_sizes():
    assert "int m" in scale.source(blank(3, 64), blank(3, 64), 2.0)
    tall = blank(1, 64).expand(2**31, 64)
    assert "int64_t m" in scale.source(tall, tall, 2.0)


@pytest.mark.parametrize("overlapping", [False, True])
def test_a_kernel_waits_only_while_launches_overlap(overlapping):
    with dependent_launches(overlapping):
        source = scale.source(blank(3, 64), blank(3, 64), 2.0)
    assert ("cudaGridDependencySynchronize" in source) == overlapping


def test_a_broadcast_prints_nothing(capfd):
    scale.source(blank(64).expand(3, 64), blank(3, 64), 2.0)
    assert capfd.readouterr() == ("", "")


def test_a_recorded_launch_is_repeated_on_other_addresses(monkeypatch):
    def tripled(input):
        scale(input, output := torch.empty_like(input), 3.0)
        return output

    if DEVICE == "cpu":
        monkeypatch.setattr(internals, "stream_getter", lambda: lambda gpu: 0)
    first, second = random(2, 20, 64)
    with runnable():
        result, script = record(tripled, [first], {})
        assert torch.equal(script.function()(second.data_ptr()), 3 * second)
    assert torch.equal(result, 3 * first)


def test_the_runtime_is_counted_apart_from_a_kernel():
    records = count(["add"], ["forward"], ["tilelang"]).of(CodeRecord)
    record = next(record for record in records if record.operator == "add")
    parts = {piece.name.rpartition(".")[2]: piece.part for piece in record.counted}
    assert [parts[name] for name in ("add", "load", "launch")] == ["kernel", "kernel", "launch"]
    assert {piece.part for piece in record.counted if ".runtime." in piece.name} == {"runtime"}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DSLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    compiler.build.cache_clear()
    yield tmp_path / "cache"
    compiler.build.cache_clear()


def test_a_missing_nvcc_is_named(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(tilelang.contrib.nvcc, "CUDA_HOME", str(tmp_path))
    with pytest.raises(NotImplementedError, match="needs nvcc"):
        scale.compile(blank(3, 64), blank(3, 64), 2.0)


def test_a_kernel_is_kept_on_disk_until_it_is_damaged(cache, monkeypatch):
    def rebuilt():
        compiler.build.cache_clear()
        return scale.compile(blank(3, 64), blank(3, 64), 2.0)

    binary = rebuilt()
    assert binary.library.is_relative_to(cache)
    assert binary.resources[:2] == ("scale", 4)
    assert binary.resources.shared_bytes == 16 * 64 * 2
    assert 0 < binary.resources.registers < 64
    with monkeypatch.context() as patched:
        patched.setattr(compiler, "_compile", None)
        assert rebuilt() == binary
    binary.library.write_bytes(b"")
    assert rebuilt().library.stat().st_size


@pytest.mark.thorough
def test_a_cache_that_cannot_be_written_stops_nothing(cache):
    cache.write_text("a file")
    assert scale.compile(blank(3, 64), blank(3, 64), 2.0).library.exists()


@pytest.mark.thorough
def test_candidates_compile_side_by_side_and_one_may_not_fit(cache):
    tensors = blank(3, 512), blank(3, 512)
    with toolchain.compile_only():
        for rows in (16, 256):
            scale(*tensors, 2.0, rows)
    assert len(list((cache / "tilelang").iterdir())) == 2
    with toolchain.kernels_used(launching=False), pytest.raises(DoesNotFitError, match="262144"):
        scale(*tensors, 2.0, 256)
