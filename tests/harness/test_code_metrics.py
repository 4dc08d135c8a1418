import textwrap

import pytest
from radon.metrics import mi_visit

from dslbench.cli import main
from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.command import count
from dslbench.experiments.code.metrics import count_tokens, measure
from dslbench.experiments.code.reach import counted_code

SAMPLE = {
    "__init__.py": "",
    "spaces.py": "TABLE = [1, 2, 3]",
    "kernels/helpers.py": """
        SCALE = 2
        def inner(x): return x * SCALE
        def outer(x): return inner(x)
        def unused(x): return x
    """,
    "kernels/op.py": """
        from math import sqrt
        from . import helpers
        from .helpers import unused
        from ..spaces import TABLE
        def kernel(unused): return helpers.outer(sqrt(unused))
        def dead(x): return x
        def launch(x): return kernel(x, TABLE)
    """,
    "tuned/op.py": """
        from sample_dsl.kernels.helpers import inner as twice
        def accepts(x): return x > 0
        def launch(x): return twice(x)
    """,
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    root = tmp_path_factory.mktemp("dsl")
    for name, source in SAMPLE.items():
        path = root / "sample_dsl" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        yield "sample_dsl"


def names(pieces, helper):
    return {piece.name.split(".", 1)[1] for piece in pieces if piece.helper == helper}


def test_what_the_launch_reaches_is_counted_and_nothing_else(sample):
    plain, tuned = (counted_code(sample, "op", tier) for tier in ("plain", "tuned"))
    assert names(plain, helper=False) == {"kernels.op.launch", "kernels.op.kernel"}
    helpers = {f"kernels.helpers.{name}" for name in ("outer", "inner", "SCALE")}
    assert names(plain, helper=True) == names(tuned, helper=True) == helpers
    assert names(tuned, helper=False) - names(plain, helper=False) == {
        "tuned.op.launch",
        "tuned.op.accepts",
    }
    assert counted_code(sample, "missing", "plain") == []


def test_metrics_of_a_known_sample(sample):
    metrics = measure(counted_code(sample, "op", "plain"))
    assert (metrics.tokens, metrics.own_tokens) == (53, 29)
    assert (metrics.sloc, metrics.cyclomatic, metrics.length) == (5, 4, 3)


@pytest.mark.parametrize(("dsl", "piece"), [("triton", "product"), ("ninetoothed", "arrangement")])
def test_an_addmm_built_on_mm_is_not_free(dsl, piece):
    assert f"{dsl}.kernels.mm.{piece}" in names(counted_code(f"ops.{dsl}", "addmm", "plain"), True)


def test_a_backward_counts_every_kernel_that_its_formula_calls():
    records = count(["conv2d", "mm", "swiglu"], ["backward"], ["triton"]).of(CodeRecord)
    plain = {r.operator: r.counted for r in records if r.variant == "plain"}
    assert list(plain) == ["mm_backward", "swiglu_backward"]
    assert "triton.kernels.mm.mm_kernel" in names(plain["mm_backward"], helper=True)
    assert "triton.kernels.sum_to.sum_kernel" in names(plain["swiglu_backward"], helper=True)
    assert "triton.kernels.swiglu_backward.launch" in names(plain["swiglu_backward"], helper=False)


def test_tokens_ignore_what_no_compiler_needs():
    bare = "def f(x, y):\n    return g(x, y)"
    dressed = 'def f(\n x: int,\n y: int,\n) -> int:\n """Doc."""\n # Why.\n return (g(x, y,))'
    assert count_tokens(bare) == count_tokens(dressed) == 15
    assert count_tokens(bare.replace("y):", "y: tl.constexpr):")) == 19


def test_the_total_counts_each_helper_once_and_marks_the_better(capsys):
    records = count(["add", "silu"], ["forward"], ["ninetoothed", "triton"]).of(CodeRecord)
    totals = {}
    for dsl in ("ninetoothed", "triton"):
        add, silu = (r.metrics for r in records if (r.backend, r.variant) == (dsl, "plain"))
        totals[dsl] = add.tokens + silu.own_tokens  # The two have the same helpers.
    cells = [rf"\textbf{{{n}}}" if n == min(totals.values()) else n for n in totals.values()]
    call = "code --ops add silu --directions forward --backends ninetoothed triton"
    assert main(call.split()) == 0
    table = capsys.readouterr().out
    assert f"Total of 2 & NineToothed & {cells[0]} &" in table
    assert f" & Triton & {cells[1]} &" in table


def test_the_maintainability_index_is_radons():
    source = 'def f(x):\n    """Two\n    lines."""\n    # Why.\n    return x + 1 if x else x * 2'
    found = measure([Piece(name="f", source=source, helper=False)]).maintainability
    assert found == mi_visit(source + "\n", multi=True) < 100
