"""`dslbench.load`, and the CSVs that hold every record."""

import pandas as pd
import pytest

import dslbench
from dslbench.experiments.code.command import count
from tests.harness.reading import write_report
from tests.harness.samples import gpu_results, operator_record
from tests.support import ROOT, python


@pytest.fixture
def results(tmp_path):
    made = gpu_results()
    made.add(count(["mm"], ["forward"], ["triton"]).records.values())
    made.add([operator_record("mm_backward", "triton", "tuned", 7)])
    made.add([operator_record("silu", "triton", "tuned", 77, status="failed")])
    made.save(tmp_path)
    return made


def test_a_row_for_each_record(results, tmp_path):
    frame = dslbench.load(tmp_path)
    assert len(frame) == len(results.records)
    assert frame.equals(dslbench.load(str(tmp_path / "results.json")))
    tuned = frame.query("backend == 'triton' and variant == 'tuned'")
    tuned = tuned.set_index(["experiment", "operator", "direction"])
    mm = tuned.loc[[("ops", "mm", "forward")]].iloc[0]
    assert (mm["size"], mm["dtype"], mm.status, mm.timer) == ("paper", "float16", "ok", "gpu")
    assert (mm.seconds, mm.error_rms) == pytest.approx((100e-6, 2e-4))
    assert tuned.seconds["ops", "mm", "backward"] == pytest.approx(7e-6)
    assert pd.isna(tuned.seconds["ops", "silu", "forward"])
    counted = results.records["code/mm/triton/tuned"].metrics
    assert tuned.tokens["code", "mm", "forward"] == counted.tokens


def test_a_row_for_each_sample(results, tmp_path):
    frame = dslbench.load(tmp_path, samples=True).query(
        "backend == 'triton' and variant == 'tuned'"
    )
    mm = frame.query("experiment == 'ops' and operator == 'mm' and direction == 'forward'")
    assert mm["round"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert mm["sample"].tolist() == [0, 1, 2] * 3
    assert mm.seconds.tolist() == pytest.approx([90e-6] * 3 + [100e-6] * 3 + [110e-6] * 3)
    assert "silu" not in set(frame.operator)


def test_a_wrong_path_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read .*results\.json"):
        dslbench.load(tmp_path)


def test_the_published_results_load_without_torch():
    program = """
import sys
sys.modules["torch"] = sys.modules["triton"] = None  # Importing either now fails.
import dslbench
frame = dslbench.load("docs/h100")
print(frame.experiment.nunique(), frame.query("backend == 'loop'").elapsed_seconds.notna().all())
"""
    result = python("-c", program, cwd=ROOT)
    assert result.stdout.split() == ["9", "True"], result.stderr


def test_the_csvs_of_times_and_of_code(results, tmp_path, text_only):
    write_report(results, tmp_path)
    times = pd.read_csv(tmp_path / "times.csv").query("backend == 'triton' and variant != 'plain'")
    mm = times.query("experiment == 'ops' and operator == 'mm' and direction == 'forward'")
    expected = {"device": 100e-6, "host": 30e-6, "first_call": 2}
    assert dict(zip(mm.quantity, mm.value, strict=True)) == pytest.approx(expected)
    assert (set(times.unit), set(times.timer)) == ({"s"}, {"gpu"})
    (failed,) = times.query("operator == 'silu'").itertuples()
    assert (failed.status, pd.isna(failed.value)) == ("failed", True)
    assert set(times.query("experiment == 'train'").quantity) == {"step"}

    code = pd.read_csv(tmp_path / "code_metrics.csv").set_index("variant")
    metrics = dict(results.records["code/mm/triton/plain"].metrics)
    assert dict(code.loc["plain", [*metrics]]) == pytest.approx(metrics)
