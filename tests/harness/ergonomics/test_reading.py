"""Names, escapes and gaps, from a backend's source and its declarations."""

from types import SimpleNamespace

import pytest

import ops
from dslbench.experiments.code import KERNEL, PYTHON, Piece, lexing
from dslbench.experiments.code.foreign import declarations
from dslbench.experiments.ergonomics import LIMITS, NAMES, ErgonomicsRecord, names, reading
from ops.shared import discovery

SILU = """\
import math

import torch
import triton
import triton.language as tl
from triton.language import exp as e


@triton.jit
def twice(x: tl.float32) -> tl.float32:
    return x + x  # Never tl.inline_asm_elementwise(x).


@triton.jit
def kernel(input, output):
    x = tl.load(input).to(tl.float32)
    tl.store(output, twice(x) / (1 + e(-x)))


def launch(input: torch.Tensor, output: torch.Tensor) -> None:
    for row in range(math.prod(input.shape)):
        kernel[(triton.cdiv(row, 1),)](input, torch.empty_like(output))
"""
DECLARED = r"""
[cannot_be_expressed]
mm = "It has no product."
[not_written]
add = "No time."
[escapes]
pointers = { pattern = 'tl\.load\(' }
assembly = { pattern = 'inline_asm' }
"on the host" = { pattern = '\bfor row', part = "launch" }
"in a kernel" = { pattern = '\bfor row' }
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Each test's backend has a name of its own, since its source is read once."""
    monkeypatch.setattr(discovery, "_added", {})
    for name in ("kernels", "ergonomics"):
        (tmp_path / name).mkdir()
    (tmp_path / "kernels/silu.py").write_text(SILU)

    def read(question, declared=None, tier="plain"):
        if declared is not None:
            (tmp_path / "ergonomics/declarations.toml").write_bytes(declared.encode("utf-8-sig"))
        backend = ops.add_backend(tmp_path)
        reading.measure(
            [record := ErgonomicsRecord(question=question, backend=backend, variant=tier)]
        )
        return record

    return read


def test_pythons_names_are_the_languages_alone(read):
    found = read(NAMES).names
    tl = (f"triton.language.{name}" for name in ("exp", "float32", "load", "store"))
    assert found.used == [".to", "triton.cdiv", "triton.jit", *tl]
    assert (found.tasks, found.whole) == (1, False)


def test_hints_and_members_that_are_not_the_languages_are_no_names():
    source = """if True:
    wait = getattr(tl, "barrier", None) or tl.debug_barrier

    class Ring:
        def turn(self, x: tl.tensor) -> tl.int32:
            self.stage, sizes = x.shape, []
            sizes.insert(0, self.stage)
    """
    home = SimpleNamespace(resolve=lambda name: (None, name.replace("k.tl", "tl")))
    piece = Piece(name="k.Ring", source=source, helper=True, part=KERNEL, language=PYTHON)
    assert {name for name in names.used_by([piece], home) if name[0] != "k"} == {
        "tl.debug_barrier",
        ".shape",
    }


def test_the_names_of_cpp_are_those_that_it_never_declares():
    source = r"""
    enum Kind { FAST, SLOW };
    template <class T, int N>
    struct Pair { T first, second, third; };
    __device__ float twice(float (&values)[2], const Pair<half, 2>& pair) {
      auto [a, b, c] = pair;
      float *p = values, sum = a * expf(b) + FAST;  // Not logf.
      asm("{.reg .f32 t; ex2.approx.f32 t, %0;}" : "+f"(sum));
      __syncthreads();
      return true ? fmaxf(sum, p[threadIdx.x]) : pair.second;
    }
    """
    text = Piece(name="k.", source=source, helper=False, part=KERNEL, language=lexing.CUDA)
    assert names.used_by(declarations(text), None) == {
        *("__device__", "__syncthreads", "expf", "fmaxf", "half", "threadIdx"),
        *("ex2", ".approx", ".f32", ".reg"),
    }


def test_escapes_are_found_in_their_part_and_in_no_comment(read):
    limits = read(LIMITS, DECLARED.replace("\n", "\r\n")).limits
    assert limits.operators == 1
    taken = {"pointers": ["silu"], "assembly": [], "on the host": ["silu"], "in a kernel": []}
    assert limits.escapes == taken


def test_each_gap_says_of_which_kind_it_is(read):
    gaps = {gap.what: (gap.kind, gap.why) for gap in read(LIMITS, DECLARED).limits.missing}
    assert gaps["mm"] == ("cannot be expressed", "It has no product.")
    assert gaps["add"] == ("not written", "No time.")
    assert gaps["silu_backward"] == gaps["bmm"] == ("not written", "")
    assert not {"silu", "mm_backward"} & gaps.keys()


def test_a_backend_that_declares_nothing_has_no_count_of_escapes(read):
    assert read(LIMITS).limits.escapes is None


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("[escapes", "is not valid TOML"),
        ("[escape]", "escape: Extra inputs"),
        ("[escapes]\nx = { pattern = '(' }", "escapes.x.pattern: Input should be a valid regular"),
        ("[escapes]\nx = { pattern = 'x', part = 'host' }", "'kernel' or 'launch'"),
        ("[not_written]\nmm = 1", "not_written.mm: Input should be a valid string"),
        ("[cannot_be_written]\nodd = 'No.'", "unknown mistake 'odd'; choose from unmasked_bound"),
        ("[cannot_be_written]\nodd_tile = ''", "odd_tile: String should have at least 1"),
    ],
)
def test_bad_declarations_name_their_fault(declared, cause, read):
    record = read(LIMITS, declared)
    assert record.status == "failed"
    assert "declarations.toml" in record.reason
    assert cause in record.reason
