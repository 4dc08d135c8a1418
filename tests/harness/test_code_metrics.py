import textwrap

import pytest
from radon.metrics import mi_visit

from dslbench.cli import main
from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.command import count
from dslbench.experiments.code.counting import of_launches
from dslbench.experiments.code.metrics import count_tokens, measure
from dslbench.experiments.code.sources import Home
from tests.support import DSLS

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
    return Home("sample_dsl", root / "sample_dsl")


def counted_code(home, operator, tier):
    code = of_launches(home, operator, tier, [operator])
    return code.count(()).pieces if code else []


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
    assert f"{dsl}.kernels.mm.{piece}" in names(
        counted_code(Home.of_backend(dsl), "addmm", "plain"), True
    )


@pytest.mark.parametrize("dsl", DSLS)
def test_a_tuned_product_pays_for_no_plain_one_that_it_cannot_run(dsl):
    def reached(operator):
        return {
            p.name.split(".", 2)[2] for p in counted_code(Home.of_backend(dsl), operator, "tuned")
        }

    assert not [name for name in reached("mm") | reached("bmm") if "addmm" in name]
    assert not {"kernels.mm.launch", "kernels.mm.mm_kernel"} & (reached("addmm") | reached("bmm"))
    assert "kernels.bmm.launch" in reached("mm")  # A thin product splits its sum into a batch.


@pytest.mark.parametrize("dsl", DSLS)
def test_our_runtimes_are_counted_apart(dsl):
    plain, _ = count(["rms_norm"], ["backward" if dsl == "triton" else "forward"], [dsl]).of(
        CodeRecord
    )
    runtime = [piece for piece in plain.counted if piece.part == "runtime"]
    assert {piece.module for piece in runtime} == {f"ops.{dsl}.runtime"}
    assert plain.net.tokens == plain.metrics.kernel_tokens + plain.metrics.launch_tokens
    assert plain.net.tokens == plain.metrics.tokens - measure(runtime).tokens
    assert (plain.reason, plain.not_counted) == ("", [dsl])


def test_the_shared_part_is_free_only_as_far_as_the_toolkit_goes():
    counted = counted_code(Home.of_backend("triton"), "mm", "tuned")
    shared = {piece.identifier for piece in counted if piece.name.startswith("ops.shared.")}
    assert shared == {"padded", "realigned"}


def test_a_class_counts_its_methods_once():
    source = "class A:\n    def f(self, x): return 1 if x else 2\n    def g(self): pass"
    assert measure([Piece(name="A", source=source, helper=False)]).cyclomatic == 3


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
        add, silu = (r.net for r in records if (r.backend, r.variant) == (dsl, "plain"))
        totals[dsl] = add.tokens + silu.own_tokens  # The two have the same helpers.
    cells = [rf"\textbf{{{n}}}" if n == min(totals.values()) else n for n in totals.values()]
    call = "code --ops add silu --directions forward --backends ninetoothed triton"
    assert main(call.split()) == 0
    table = capsys.readouterr().out
    rows = table.partition("Total of 2")[2].splitlines()[:2]
    assert [row.split(" & ")[4] for row in rows] == list(map(str, cells))


def test_the_maintainability_index_is_radons():
    source = 'def f(x):\n    """Two\n    lines."""\n    # Why.\n    return x + 1 if x else x * 2'
    found = measure([Piece(name="f", source=source, helper=False)]).maintainability
    assert found == mi_visit(source + "\n", multi=True) < 100
