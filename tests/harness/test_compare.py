"""`dslbench compare`."""

import numpy as np
import pytest

from dslbench.cli import main
from dslbench.report.comparison import Comparison
from dslbench.results.store import Results
from tests.harness.reading import needs_latex, row, typeset
from tests.harness.samples import RUN, gpu_results, operator_record
from tests.support import dslbench


def steady(operator, backend, variant, microseconds):
    record = operator_record(operator, backend, variant, 1)
    return record.but(samples=[[microseconds * 1e-6]] * 3)


def results(triton, hardware="Some GPU", version="3.6"):
    found = RUN.environment.but(hardware=hardware, packages={"triton": version, "torch": "2"})
    made = Results([RUN.but(environment=found)])
    for operator, time in zip(("mm", "silu"), triton, strict=True):
        made.add(
            [steady(operator, "triton", "tuned", time), steady(operator, "torch", "eager", 100)]
        )
    return made


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def compare(a, b, *options):
        for name, side in ("a", a), ("b", b):
            (tmp_path / name).mkdir(exist_ok=True)
            side.save(tmp_path / name)
        return main(["compare", "a", "b/results.json", *options]), *capsys.readouterr()

    return compare


def test_ratios_differences_and_rankings(compare, tmp_path):
    status, out, _ = compare(results((80, 50)), results((125, 50.5), "Other_GPU", "3.7"))
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "ops/paper/mm/float16/triton/tuned slower 0.640 [0.640, 0.640]" in lines
    assert "ops/paper/silu/float16/triton/tuned 0.990 [0.990, 0.990]" in lines
    assert {"hardware Some GPU Other_GPU", "triton 3.6 3.7"} <= set(lines)
    assert not [line for line in lines if line.startswith("torch ")]
    assert "mm, paper, float16, tuned Triton ÷ PyTorch reversed 1.25 0.80" in lines
    assert "mean of 2 core, float16_paper, tuned Triton ÷ PyTorch holds 1.58 1.26" in lines
    assert "Of 3 rankings of two backends, 2 hold; 1 reversed." in lines
    latex = (tmp_path / "comparison.tex").read_text()
    assert row(latex, "comparison-means", "Triton") == ["2", "0.796 [0.796, 0.796]"]


@pytest.mark.parametrize(("least", "status"), [("0.6", 0), ("0.7", 1)])
def test_the_gate(least, status, compare):
    found, _, errors = compare(results((80, 50)), results((125, 50)), "--fail-below", least)
    assert (found, "mm((8" in errors, "silu" in errors) == (status, bool(status), False)


def test_a_case_that_no_longer_passes_fails_the_gate(compare):
    later = results((80, 50))
    later.add([steady("silu", "triton", "tuned", 1).but(status="out of memory")])
    status, out, _ = compare(results((80, 50)), later, "--fail-below", "0.1")
    assert (status, "1 more passed in A alone" in out) == (1, True)


def test_noise_alone_is_seldom_called_a_change_and_a_tenth_always_is():
    generator = np.random.default_rng(0)

    def noisy(seconds):
        made = Results([RUN])
        for case in range(100):
            samples = seconds * generator.lognormal(0, 0.02, (12, 1))
            made.add([steady(f"op{case}", "triton", "tuned", 1).but(samples=samples.tolist())])
        return made

    assert sum(bool(c.verdict) for c in Comparison(noisy(1), noisy(1), []).changes) <= 2
    assert {change.verdict for change in Comparison(noisy(1), noisy(1.1), []).changes} == {"slower"}


def test_a_terminal_without_unicode(compare, tmp_path):
    compare(results((80, 50)), results((125, 50)))
    result = dslbench("compare", "a", "b", cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert (result.returncode, "reversed" in result.stdout) == (0, True)


def test_what_cannot_be_compared(compare):
    interpreted, other = results((1, 1)), Results([RUN])
    interpreted.runs[0].environment.timer = "interpreter"
    for side, cause in (interpreted, "B has the interpreter's times"), (other, "no case in common"):
        status, _, errors = compare(results((1, 1)), side)
        assert (status, cause in errors) == (2, True)


@needs_latex
def test_every_experiment_is_compared_and_typeset(compare, tmp_path):
    _, out, _ = compare(gpu_results(), gpu_results())
    assert f"Of {len(gpu_results().records)} cases, B is faster in 0 and slower in 0" in out
    assert "The environments are the same" in typeset(tmp_path, "comparison.tex")
