"""Code from outside: in other languages, in hiding, in a user's operator, and without a rank."""

import textwrap

import pytest

import ops
from dslbench.cases import catalog, outside
from dslbench.cli import main
from dslbench.experiments.code import CodeRecord, Piece, lexing
from dslbench.experiments.code.command import count
from dslbench.experiments.code.listings import listings
from dslbench.experiments.code.metrics import count_tokens
from dslbench.experiments.code.report import Report
from dslbench.experiments.code.sizes import code_sets, code_tables
from dslbench.experiments.code.standing import Sizes
from dslbench.experiments.ops import report as operators
from dslbench.experiments.ops.scatter import _sizes_and_speeds
from dslbench.report import markdown
from dslbench.report.choices import Choices
from dslbench.report.paper import Paper
from ops.shared import discovery
from tests.harness.samples import gpu_results, operator_record
from tests.support import ROOT

CUDA = """\
__global__ void silu(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;  // Why.
    if (i < n) y[i] = x[i] / (1 + expf(-x[i]));
}
"""
CUDA_TOKENS = 17 + 15 + 29 + 1  # By line.
HOST = "void start(float* x, float* y, int n) { silu<<<n, 1>>>(x, y, n); }\n"
HEADER = """\
#pragma once
#include <cuda_fp16.h>
#define DEVICE __device__ \\
    __forceinline__
namespace util {
constexpr int WIDTH = 8;
template <typename T, int N = 4> struct alignas(16) Pack { T values[N * WIDTH]; };
template <typename T> DEVICE ALIGN(8) T twice(T x) { return Pack<T>{x}.values[0] * 2; }
DEVICE float unused(float x) { return x; }
}  // namespace util
"""
JIT = "import triton\n@triton.jit\ndef kernel(x): return x\n"
START = "def launch(input, output): "


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_added", {})
    monkeypatch.setattr(catalog, "OUTSIDE", [])
    monkeypatch.syspath_prepend(tmp_path)
    folder = tmp_path / tmp_path.name  # A process imports each name once.

    def write(files):
        for name, source in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(source))
        return folder

    return write


@pytest.fixture
def silu(write):
    """The plain record of a backend with this `kernels/silu.py`."""

    def silu(source, files=()):
        name = ops.add_backend(write({"kernels/silu.py": source, **dict(files)}))
        return count(["silu"], ["forward"], [name]).of(CodeRecord)[0]

    return silu


def part(record, name):
    return {piece.identifier for piece in record.counted if piece.part == name} - {""}


def paper_of(*records, **choices):
    results = gpu_results()
    results.add(records)
    return Paper(results, Choices(**choices))


@pytest.mark.parametrize(
    ("cuda", "python"),
    [
        ("x[i-1] += f(a, -2.5f) <= b", "x[i-1] += f(a, -2.5) <= b"),
        ('f("two words", /* why */ a->b, c::d) // Why.', 'f("two words", a.b, c.d)'),
        ("#define F(x) \\\n (x + 1)", "not f(x)(x + 1)"),
    ],
)
def test_a_token_is_the_same_unit_in_cpp_as_in_python(cuda, python):
    assert len(lexing.tokens(cuda, lexing.CUDA)) == count_tokens(python)


def test_inline_assembly_is_no_single_token():
    source = 'asm volatile("cp.async.cg.shared.global [%0], [%1], 16;\\n" :: "r"(a), "l"(b));'
    assert len(lexing.tokens(source, lexing.CUDA)) > 25


@pytest.mark.parametrize(
    ("source", "files"),
    [
        (f'SOURCE = """{CUDA}"""\n{START}build(SOURCE)', {}),
        (f'{START}build(f"""{CUDA.replace("{", "{{").replace("}", "}}")}""")', {}),
        (f"{START}build()", {"kernels/silu.cu": CUDA}),
        (f"{START}build('csrc', 'any.cu')", {"csrc/any.cu": CUDA}),
        (f"{START}build('*.cu')", {"csrc/any.cu": CUDA}),
        (
            f"from ..runtime import load\n{START}load('any')",
            {"csrc/any.cu": CUDA, "runtime.py": "def load(name): return open(f'{name}.cu')"},
        ),
    ],
    ids=["string", "f-string", "beside", "named", "pattern", "through the runtime"],
)
def test_cuda_counts_the_same_wherever_it_stands(source, files, silu, capsys):
    record = silu(source, files)
    assert (record.metrics.kernel_tokens, record.net.cyclomatic) == (CUDA_TOKENS, 2 + 1)
    assert (record.metrics.volume, record.metrics.maintainability, record.radon) == (None, None, {})
    listing, *_ = listings(list(code_sets(paper_of(record))), [], "")
    assert listing.text().count("blockIdx.x * blockDim.x") == 1
    assert not capsys.readouterr().err


def test_a_header_counts_as_far_as_it_is_reached_and_host_code_is_launch(silu):
    source = '#include "../include/util.cuh"\n' + CUDA.replace("expf", "util::twice") + HOST
    record = silu(f"{START}pass", {"kernels/silu.cu": source, "include/util.cuh": HEADER})
    assert part(record, "kernel") == {"silu", "twice", "Pack", "WIDTH", "DEVICE"}
    assert part(record, "launch") == {"launch", "start"}
    assert record.not_counted == ["cuda_fp16.h"]


GENERIC = """\
#pragma once
template <int N> struct alignas(N < 16 ? N : 16) Tile { char bytes[N]; };
template <int N> struct alignas(N < 16 ? N : 16) Other { char bytes[N]; };
#define SIZE_1 1
#define DEFINE(N) \\
  __device__ int sized(char (&)[N]) { return SIZE_##N; }
DEFINE(1)
__device__ int plain() { return 0; }
"""


@pytest.mark.parametrize(
    ("called", "argument", "reached"),
    [
        ("expf", "Tile<8>", {"Tile"}),
        ("sized", "8", {"sized", "DEFINE", "SIZE_1"}),
        ("plain", "8", {"plain"}),
    ],
)
def test_a_header_is_reached_through_template_arguments_and_macros(called, argument, reached, silu):
    source = '#include "generic.cuh"\n' + CUDA.replace("expf", called)
    files = {"kernels/silu.cu": source, "kernels/generic.cuh": GENERIC}
    record = silu(f"{START}build('{argument}')", files)
    assert {piece.identifier for piece in record.counted} == {"launch", "silu", *reached}
    assert part(record, "launch") == {"launch"}


def test_a_toolchains_sources_name_no_kernel(silu):
    runtime = "from ops.toolkit import Toolchain\nclass Own(Toolchain):\n    sources = ('*.cu',)"
    files = {"runtime.py": runtime, "kernels/silu.cu": CUDA, "kernels/mm.cu": CUDA}
    record = silu(f"from ..runtime import Own\n{START}Own().run()", files)
    assert record.metrics.kernel_tokens == CUDA_TOKENS


def test_a_backend_named_like_its_language_can_be_renamed(silu):
    record = silu(f"{START}pass", {"kernels/silu.cu": CUDA}).but(backend="cuda", label="CUDA")
    macros = dict(Report(paper_of(record, names={"cuda": "B"})).macros())
    assert macros["kernel tokens b plain"] == CUDA_TOKENS


def test_python_in_a_string_and_a_language_without_qualifiers(silu):
    python = "def f(x):\n    return x + 1"
    record = silu(f"{START}build({python!r}, 'a.ptx')", {"a.ptx": "add.f32 %f1, %f2, %f3;"})
    assert record.metrics.kernel_tokens > count_tokens(python) + 6
    assert record.metrics.cyclomatic is None


@pytest.mark.parametrize(
    ("source", "files", "cause"),
    [
        (f"{START}build('silu.own')", {"kernels/silu.own": "y <- x"}, "no lexer for silu.own"),
        (f"{START}build('for i: y[i] = x[i] $ 2')", {}, "has no lexer"),
        (f"{START}build('gone.cu')", {}, "gone.cu, whose source was not read"),
        (f"{START}build('libsilu.so')", {"libsilu.so": ""}, "silu.so, whose source"),
        (f"{START}pass", {"kernels/silu.cu": '#include "gone.cuh"'}, "gone.cuh, which was not"),
        (f"{START}pass", {"kernels/silu.cu": "#include <cudnn.h>\nint f();"}, "uses cudnn.h"),
        (f"{START}load('{'A' * 500}')", {}, "has no lexer"),
        (f"import numpy\n{START}numpy.exp(input)", {}, "no kernel of its own, and uses numpy"),
        (f"import torch\n{START}torch.ops.mine.silu(input)", {}, "uses torch.ops.mine"),
        (f"{START}from .. import fast; fast.f()", {"fast.so": ""}, "fast is a compiled module"),
    ],
)
def test_what_cannot_be_counted_says_so(source, files, cause, write):
    name = ops.add_backend(write({"kernels/silu.py": source, **files}))
    record = count(["silu"], ["forward"], [name]).of(CodeRecord)[0]
    assert (record.status, record.unranked, record.metrics) == ("unsupported", "not counted", None)
    assert cause in record.reason


@pytest.mark.parametrize(
    ("source", "files"),
    [
        (f"from .inner import *\n{START}kernel[1](input)", {"kernels/inner.py": JIT}),
        ("def launch(x, y):\n from .inner import kernel\n kernel[1](x)", {"kernels/inner.py": JIT}),
        (f"from . import inner\n{START}getattr(inner, 'kernel')", {"kernels/inner.py": JIT}),
        (f"from ..spaces import kernel\n{START}kernel[1](input)", {"spaces.py": JIT}),
        (f"import lone_helper\n{START}lone_helper.kernel[1](input)", {"../lone_helper.py": JIT}),
        (f"if True:\n{textwrap.indent(JIT, ' ')}{START}kernel[1](input)", {}),
        (f"{JIT}TABLE = {{}}\nTABLE[1] = kernel\n{START}TABLE[1](input)", {}),
        (f"{JIT}a, b = 1, kernel\ndef launch(x, y, b=b): b(x)", {}),
    ],
    ids=["star", "late import", "getattr", "spaces", "outside", "branch", "table", "default"],
)
def test_a_kernel_is_found_however_it_is_reached(source, files, silu):
    assert part(silu(source, files), "kernel") == {"kernel"}


def test_type_hints_do_not_decide_the_part(silu):
    record = silu(
        """
        from ..runtime import run
        def grid(x): return len(x)
        def helper(x: int) -> int: return x
        def application(x: int) -> None: helper(x)
        def launch(input, output): run(application, grid(input))
        """,
        {"runtime/__init__.py": "def run(f, n): set().add(f)"},
    )
    parts = [part(record, name) for name in ("kernel", "launch", "runtime")]
    assert parts == [{"application", "helper"}, {"launch", "grid"}, {"run"}]


@pytest.mark.parametrize(
    ("hidden", "cause"),
    [
        ({"runtime/more.py": JIT}, "kernel is device code"),
        ({"runtime/more.py": f"SOURCE = {CUDA!r}"}, "SOURCE is device code"),
        ({"runtime/util.cuh": HEADER}, "DEVICE is device code"),
        ({"runtime/more.py": "def softmax_grid(n): pass"}, "names the operator softmax"),
        ({"runtime/more.py": "GRIDS = {'add': 1}"}, "names the operator add"),
    ],
)
def test_nothing_hides_in_a_runtime(hidden, cause, silu, capsys):
    source = f"from ..runtime import run\n{JIT}{START}run(kernel)"
    record = silu(source, {"runtime/__init__.py": "def run(f): f()", **hidden})
    assert record.net == record.metrics
    assert cause in record.reason
    assert cause in capsys.readouterr().err
    assert cause in code_tables(list(code_sets(paper_of(record))))[-1].caption


def test_a_runtimes_own_decorator_is_no_part_of_a_kernel(silu):
    source = f"from ..runtime import jit\n@jit\ndef kernel(x): return x\n{START}kernel(input)"
    runtime = "def build(f) -> object: return f\ndef jit(f) -> object: return build(f)"
    record = silu(source, {"runtime.py": runtime})
    assert (part(record, "kernel"), part(record, "runtime")) == ({"kernel"}, {"build", "jit"})


def test_a_tuned_path_that_takes_everything_pays_for_no_plain_kernel(write):
    files = {"kernels/silu.py": f"{JIT}{START}kernel[1]()"}
    files["tuned/silu.py"] = f"def accepts(*_): return True\n{files['kernels/silu.py']}"
    _, tuned = count(["silu"], ["forward"], [ops.add_backend(write(files))]).of(CodeRecord)
    assert {piece.module.split(".")[2] for piece in tuned.counted} == {"tuned"}


def test_a_file_that_nothing_uses_gets_a_warning(silu, capsys):
    unused = ["kernels/gone.cu", "kernels/sofmax.py", "tuned/mm.py"]
    files = {"kernels/inner.py": JIT, "kernels/README.md": "", **dict.fromkeys(unused, "")}
    silu(f"from .inner import kernel\n{START}kernel[1]()", files)
    warnings = capsys.readouterr().err.splitlines()
    assert all(f"{name} is ignored" in line for name, line in zip(unused, warnings, strict=True))


OPERATOR = f"""
import functools, types, torch
from dslbench import Operator
{JIT}
def fused(x, block=1): return kernel[block](x)
extension = types.SimpleNamespace(twice=abs, source={CUDA!r})
CANDIDATES = {{"Named": fused, "Lambda": lambda x: fused(x), "Partial": functools.partial(fused),
    "Extension": extension.twice, "Composed": lambda x: x + x, "Library": torch.abs}}
CANDIDATES.update(Late=fused)
TWICE = Operator(name="twice", inputs=lambda random, n: random(n), reference=lambda x: 2 * x,
    candidates=CANDIDATES, shape=(8,))
"""


def test_a_users_operator_is_counted_in_candidates_and_in_backends(write, capsys):
    folder = write({"../twice.py": OPERATOR, "kernels/twice.py": f"{JIT}{START}kernel[1]()"})
    files = [str(folder.parent / "twice.py")]
    outside.bring([str(folder)], files)
    results = count(["twice"], ["forward", "backward"], ["torch"], files)
    records = {dsl: one for (_, dsl, _), one in Sizes(Paper(results)).records.items()}
    for name in ("Named", "Lambda", "Partial", "Late", folder.name):
        assert part(records[name], "kernel") == {"kernel"}
    assert records["Extension"].metrics.kernel_tokens == CUDA_TOKENS
    causes = {name: record.unranked for name, record in records.items() if record.unranked}
    assert causes == {"Composed": "no kernel", "Library": "not counted", folder.name: "not checked"}
    assert "twice.py is counted, but not checked or timed" in capsys.readouterr().err
    assert main(["code", "--add-operator", *files, "--backends", "torch"]) == 0
    assert " & Partial & " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"status": "failed"}, "failed"),
        ({"status": "unsupported"}, "unsupported"),
        ({"pytorch_ops": ["aten.sigmoid"]}, "uses PyTorch"),
    ],
)
def test_the_smallest_has_no_rank_unless_it_did_the_work(change, cause):
    counted = count(["mm", "silu"], ["forward"], ["ninetoothed", "triton"]).records.values()
    paper = paper_of(*counted, operator_record("silu", "ninetoothed", "tuned", 1, **change))
    report, speeds = Report(paper), operators.Report(paper)
    plain, tuned = report.sets
    assert [(total.operators, [*total.records]) for total in tuned.totals] == [
        (["mm", "silu"], ["triton"]),
        (["mm"], ["ninetoothed", "triton"]),
    ]
    assert len(plain.totals) == 1
    lines = markdown.grid(code_tables([tuned])[0]).splitlines()
    (line,) = (line for line in lines if line.startswith(f"| silu | NineToothed (*{cause}*)"))
    assert "**" not in line
    assert next(report._charts()).series[1].values[1] == cause
    assert "silu" not in _sizes_and_speeds(speeds.suites, speeds.sizes)["ninetoothed", "tuned"]
    assert "ninetoothed" not in next(iter(speeds.headlines()))[0].sizes


def test_an_older_file_gets_its_parts_from_the_source_that_it_holds():
    file = ROOT / "tests/fixtures/schema-1/counted-with-its-runtime.json"
    stored = CodeRecord.model_validate_json(file.read_bytes())

    def derived(source):
        pieces = [Piece(name="a.launch", source=source, helper=False)] if source else stored.counted
        (record,) = Sizes(paper_of(stored.but(counted=pieces))).records.values()
        return record

    assert (derived("").metrics.tokens, derived("").net.tokens) == (390, 97)
    assert derived(f"{START}build({CUDA!r})").net.kernel_tokens == CUDA_TOKENS
    assert derived(f"{START}build('silu.cu')").unranked == "not counted"
