"""One `run` of all the suspects."""

import re
from typing import NamedTuple

import pytest

from dslbench.experiments import load_results
from dslbench.results.names import BACKWARD, split_name
from tests.harness.wrong import SUSPECTS
from tests.support import DEVICE, dslbench

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("suspects")]


class Outcome(NamedTuple):
    records: dict
    unavailable: dict
    stderr: str
    report: str


def suspects(chosen):
    marks = {name: [pytest.mark.gpu] * one.gpu for name, one in SUSPECTS.items() if chosen(one)}
    return [pytest.param(name, marks=own) for name, own in marks.items()]


def run(folder, direction, *flags):
    chosen = {
        name: one
        for name, one in SUSPECTS.items()
        if split_name(one.operator)[1] == direction and (DEVICE == "cuda" or not one.gpu)
    }
    operators = {split_name(one.operator)[0] for one in chosen.values()}
    for name, one in chosen.items():
        source = f"from tests.harness.wrong import {name} as {split_name(one.operator)[0]}"
        (folder / f"{name}.py").write_text(f"{source}\n{one.on_import}\n")
    result = dslbench(
        *("run", "--experiments", "ops", "--rounds", "2", "--directions", direction, *flags),
        *("--ops", *operators, "--backends", "torch", *chosen),
        *(f"--add-backend={name}.py" for name in chosen),
        cwd=folder,
        prelude="import dslbench.report.figures as f; f.write_all = lambda *_: None",
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    results = load_results(folder / "results")
    records = {(r.backend, r.operator): r for r in results.records.values()}
    found = re.findall(r"the (\w+) backend is unavailable: (.*)", result.stderr)
    return Outcome(records, dict(found), result.stderr, (folder / "results/report.md").read_text())


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    directions = {split_name(one.operator)[1] for one in SUSPECTS.values()}
    return {one: run(tmp_path_factory.mktemp(one), one) for one in directions}


@pytest.fixture
def outcome(outcomes, suspect):
    return outcomes[split_name(SUSPECTS[suspect].operator)[1]]


@pytest.mark.parametrize("suspect", suspects(lambda one: one.cause))
def test_a_wrong_kernel_gets_no_time_and_its_cause_is_named(suspect, outcome):
    record = outcome.records.get((suspect, SUSPECTS[suspect].operator))
    if record:
        assert (record.status, record.samples) == ("failed", None)
    reason = record.reason if record else outcome.unavailable[suspect]
    assert re.search(SUSPECTS[suspect].cause, reason), reason


@pytest.mark.parametrize("suspect", suspects(lambda one: not one.cause))
def test_a_right_kernel_is_timed_and_marked_with_what_it_leaves_to_pytorch(suspect, outcome):
    _, operator, _, pytorch_ops, *_ = SUSPECTS[suspect]
    record = outcome.records[suspect, operator]
    assert (record.status, bool(record.samples)) == ("ok", True), record.reason
    assert pytorch_ops is None or record.pytorch_ops == pytorch_ops


def test_pytorch_is_blamed_for_none_of_it(outcomes):
    for outcome in outcomes.values():
        assert {r.status for r in outcome.records.values() if r.backend == "torch"} == {"ok"}
    assert outcomes[BACKWARD].records["torch", "silu_backward"].samples


def test_a_flag_that_is_set_on_import_is_undone_with_a_warning(outcomes):
    warning = "sets_a_flag_on_import backend changes PyTorch's settings on import, which is undone"
    assert f"{warning}: cudnn.benchmark" in outcomes["forward"].stderr


def test_the_report_marks_what_is_left_to_pytorch(outcomes):
    report = outcomes["forward"].report
    assert "<sup>‡</sup>The backend hands some of the arithmetic to PyTorch." in report
