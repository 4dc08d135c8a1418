"""Which trials a later run on a GPU makes again. The workers are stand-ins."""

import contextlib
from types import SimpleNamespace

import pytest

from dslbench.measure.trials import Subject, Trial
from dslbench.results.provenance import Environment
from dslbench.run import passes as passes_module
from dslbench.run.gate import Gate
from dslbench.run.passes import Passes
from dslbench.run.progress import Progress
from dslbench.run.worker import Worker
from ops.shared import discovery
from ops.shared.tuning.cache import FOLDER_VARIABLE

ADD = Subject("add", "triton", "plain")
H100 = Environment(
    hardware="H100",
    timer="gpu",
    collect_env="",
    gpu={"driver_version": "580"},
    installed={"torch": "2.11"},
    toolchains={"triton": "3.6"},
)


@pytest.fixture
def tried(monkeypatch, tmp_path):
    """A run's trials of `ADD`, and whether a worker made them."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))

    def run(statuses=("ok", "unsupported"), environment=H100, **changes):
        def call(worker, function, scope, subject, share):
            shares.append(share)
            return [Trial(task=one, status=one, pytorch_ops=["aten.mul"]) for one in statuses]

        shares, settings = [], {"interpreted": False, "dtype": None, "tuning_budget": 8} | changes
        scope = SimpleNamespace(**settings)
        monkeypatch.setattr(Worker, "call", call)
        passes = Passes(scope, environment)
        with contextlib.closing(Gate(scope, ["cuda:0"], 1, 1)) as gate:
            gate.submit_the_new([ADD, ADD], passes)
            gate.wait(Progress())
            gate.keep(passes)
            return SimpleNamespace(trials=gate.trials(ADD), anew=bool(shares))

    return run


def test_a_pass_is_recalled_whole(tried):
    first, second = tried(), tried()
    assert (first.anew, second.anew) == (True, False)
    assert second.trials == first.trials


@pytest.mark.parametrize(
    "statuses",
    [("ok", "failed"), ("ok", "out of memory"), ("ok", "no reference"), ("unsupported",), ()],
)
def test_anything_less_is_tried_again(tried, statuses):
    tried(statuses)
    assert tried().anew


@pytest.mark.parametrize(
    "change",
    [
        {"dtype": "float32"},
        {"tuning_budget": 2},
        {"environment": H100.but(hardware="A100")},
        {"environment": H100.but(gpu={"driver_version": "590"})},
        {"environment": H100.but(installed={"torch": "2.12"})},
        {"environment": H100.but(toolchains={"triton": "3.7"})},
        {"environment": H100.but(python="3.14")},
    ],
)
def test_a_pass_holds_only_where_it_was_made(tried, change):
    tried()
    assert tried(**change).anew
    assert not tried().anew


def test_an_edit_of_the_source_voids_a_pass(tried, monkeypatch):
    tried()
    monkeypatch.setattr(passes_module, "source_digest", lambda: "edited")
    assert tried().anew


def test_an_outsider_neither_leaves_a_pass_nor_takes_its_namesakes(tried, monkeypatch):
    def as_an_outsider():
        with monkeypatch.context() as patch:
            patch.setattr(discovery, "is_ours", lambda name: False)
            return tried()

    assert [one().anew for one in (as_an_outsider, tried, as_an_outsider)] == [True] * 3


def test_a_damaged_file_costs_new_trials(tried, tmp_path):
    tried()
    (path,) = tmp_path.glob("trials/*.json")
    path.write_bytes(path.read_bytes()[:-9])
    assert [tried().anew, tried().anew] == [True, False]


def test_a_cache_that_cannot_be_written_costs_new_trials(tried, tmp_path):
    (tmp_path / "trials").touch()
    assert [tried().anew, tried().anew] == [True, True]
