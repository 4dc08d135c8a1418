"""Backends and operators from outside, and what is wrong with them."""

import ast
import tomllib

import pytest
import torch

import ops
from dslbench import Operator
from dslbench.cases import catalog, outside
from dslbench.cli import main
from dslbench.errors import UsageError
from dslbench.experiments import load_results
from dslbench.experiments.code.command import count
from dslbench.measure import backends
from dslbench.measure.accuracy import CheckError
from dslbench.measure.trials import checker_for
from ops.shared import discovery
from tests.support import DEVICE, ROOT, check, check_gradients, dslbench, random

SILU = "def silu(input):\n    return (input.float() * input.float().sigmoid()).to(input.dtype)\n"
FIELDS = {
    "name": "twice",
    "inputs": lambda random, n: random(n),
    "reference": lambda x: 2 * x,
    "candidates": {"sum": lambda x: x + x},
    "shape": (100,),
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_added", {})
    monkeypatch.setattr(catalog, "OUTSIDE", [])
    monkeypatch.chdir(tmp_path)

    def write(name, source, **how):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, **how)
        return path

    return write


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("a/__init__.py", "import no_such_dsl", "fails to import: ModuleNotFoundError"),
        ("b/__init__.py", "raise SystemExit('no GPU')", "fails to import: SystemExit: no GPU"),
        ("c/kernels/silu.py", "def launch(:", "fails to import: SyntaxError"),
        ("d/kernels/silu.py", "def run(): ...", "silu.py must define launch"),
        ("e/kernels/swish.py", "def launch(): ...", "has the name of an operator"),
        ("f/requirements.txt", "-i url\n\nno-such-dsl>=2  # Why.", "needs no-such-dsl>=2, which"),
        ("g/requirements.txt", "torch<1", f"needs torch<1, but {torch.__version__[:4]}"),
        ("dense/__init__.py", SILU, "keep its name"),
    ],
)
def test_list_says_why_a_backend_is_unavailable(name, source, reason, write, capsys):
    write(name, source)
    folder = name.partition("/")[0]
    assert main(["list", "--add-backend", folder]) == 0
    table, _, last = capsys.readouterr().out.partition(f"\n{folder} is unavailable: ")
    assert reason in last
    assert "triton" in table.splitlines()[0]


def test_a_backend_that_fails_to_import_is_reported_and_the_others_run(write, tmp_path):
    write("broken.py", "print('hello')\nimport no_such_dsl")
    call = "run --device cpu --add-backend broken.py --backends broken torch --experiments ops"
    result = dslbench(*call.split(), "--ops", "silu", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "the broken backend is unavailable: it fails to import" in result.stderr
    records = load_results(tmp_path / "results").records.values()
    assert {(record.backend, record.status) for record in records} == {("torch", "ok")}
    latex = (tmp_path / "results/performance_evaluation.tex").read_text()
    assert "The backend broken is in no table: it fails to import" in latex


@pytest.mark.parametrize(
    ("path", "message"),
    [("nowhere", "does not exist"), ("notes.txt", "nor a Python file"), ("triton", "rename it")],
)
def test_a_wrong_backend_path(path, message, write):
    write("notes.txt", "")
    write("triton/__init__.py", SILU)
    with pytest.raises(UsageError, match=message):
        outside.bring([path], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_backend_named_like_its_library_and_saved_on_windows(encoding, write):
    saved = {"encoding": encoding, "newline": "\r\n"}
    header = "# coding: latin-1\n" * (encoding == "latin-1") + "# Café\n"
    folder = f"{encoding}/{'numpy' if encoding == 'latin-1' else 'my dsl-2.0'}"
    write(f"{folder}/__init__.py", f"{header}from .inner import silu\n", **saved)
    write(f"{folder}/inner.py", f"{header}import numpy\nnumpy.pi\n{SILU}", **saved)
    name = ops.add_backend(folder)
    check_gradients(ops.get_backend(name), "silu", random(9))
    (record,) = count(["silu"], ["forward"], [name]).records.values()
    assert [piece.source for piece in record.counted] == [SILU.strip()]
    assert record.metrics.own_tokens == record.metrics.tokens
    with pytest.raises(TypeError, match="input must be a tensor"):
        ops.get_backend(name).silu(3)


def test_a_kernel_and_a_function_add_up_to_a_composite(write):
    write("mixed/__init__.py", "from torch import addmm")
    write("mixed/kernels/mm.py", "def launch(a, b, output, _): output.copy_(a.float() @ b.float())")
    backend = ops.get_backend(ops.add_backend("mixed"))
    assert sorted(backend.operators) == ["addmm", "linear", "mm"]
    check(backend, "linear", random(3, 5), random(4, 5))
    (record, _) = count(["addmm"], ["forward"], ["mixed"]).records.values()
    assert "lies outside its package" in record.reason


def test_check_finds_what_only_an_edge_case_shows_and_outlives_a_crash(write, tmp_path):
    write("naive/kernels/add.py", "import os\ndef launch(*arguments): os._exit(9)")
    write(
        "naive/kernels/softmax.py",
        """def launch(input, output):
            weights = input.as_strided(input.shape, output.stride()).float().exp()
            output.copy_(weights / weights.sum(-1, keepdim=True))""",
    )
    call = "check --device cpu --add-backend naive --backends naive --directions forward"
    result = dslbench(*call.split(), cwd=tmp_path)
    assert result.returncode == 1, result.stderr
    crashed, _, rest = result.stdout.partition("softmax on naive")
    assert "add on naive: 1 failed" in crashed
    assert "in torch.float16: its process exited with status 9" in crashed
    failed = {line.split(": ")[1] for line in rest.splitlines() if "  failed: " in line}
    assert failed >= {"transposed tensors", "sliced tensors", "infinities and extremes"}
    assert not [title for title in failed if title.startswith("(")]  # The usual values pass.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "../up"}, "name must be"),
        ({"name": "mine_backward"}, "not end in _backward"),
        ({"candidates": [abs]}, "candidates must be a dict"),
        ({"candidates": {"torch": abs}}, "a name other than torch"),
        ({"candidates": {"mine": None}}, "mine must be a function"),
        ({"dtype": torch.float16}, "dtype must be one of"),
        ({"shape": 100}, r"each of \('n',\)"),
        ({"sweep": [(1, 2)]}, r"not \(1, 2\)"),
        ({"quick": (0,)}, "from 1 up"),
    ],
)
def test_a_wrong_declaration_names_its_field(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Operator(**FIELDS | changes)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "gives no name to a dslbench.Operator"),
        ("x = 1\n1 / 0", r"mine\.py, line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError.*line 1"),
        ("MM = Operator(**FIELDS | {'name': 'mm'})", "there is an operator mm already"),
    ],
)
def test_a_wrong_operator_file(source, message, write):
    imports = f"from {__name__} import FIELDS, Operator; " * ("FIELDS" in source)
    with pytest.raises(UsageError, match=message):
        outside.bring([], [str(write("mine.py", imports + source))])


def test_an_operator_may_take_and_give_indices(write):
    source = """
import torch
from dslbench import Operator
LOOKUP = Operator(
    name="lookup",
    inputs=lambda random, rows, width: (torch.randint(rows, (9,)), random(rows, width)),
    reference=lambda index, table: (table[index], index + 10**6),
    candidates={"any": print},
    shape=(500, 8),
)"""
    assert outside.bring([], [str(write("lookup.py", source))]) == ["lookup"]
    for name in ("lookup", "lookup_backward"):
        case = catalog.case_named(name)
        checker = checker_for(case, case.quick, torch.float16, DEVICE)
        assert torch.equal(checker.args[0], case.inputs((64, 8), torch.float32, DEVICE)[0])
        checker.run(lambda index, table: [table.index_select(0, index), index + 10**6])
        with pytest.raises(CheckError, match="9 unequal elements"):
            checker.run(lambda index, table: (table[index], index + 10**6 + 1))
        with pytest.raises(CheckError, match="output is a NoneType"):
            checker.run(lambda index, table: None)


@pytest.mark.every_case
@pytest.mark.parametrize("name", ["helion", "liger"])
def test_an_extra_uses_only_what_outsiders_get(name):
    folder = ROOT / "ops" / name
    nodes = [
        node for file in folder.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    ]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    }
    ours = {m for m in modules if m.split(".")[0] in ("ops", "modules", "dslbench")}
    assert {m for m in ours if not m.startswith(f"ops.{name}")} <= {"ops", "ops.toolkit"}

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert extras[name] == (folder / "requirements.txt").read_text().splitlines()[-1:]
    assert backends.problem(name) is None
