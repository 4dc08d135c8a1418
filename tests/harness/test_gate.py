"""What the gate gives its workers on a GPU, and in which order. The workers are stand-ins."""

import contextlib
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from dslbench import cli
from dslbench.cli.run import requested
from dslbench.experiments.gather import run as gather
from dslbench.measure.trials import Subject, Trial
from dslbench.run.gate import Gate
from dslbench.run.pool import LocalPool
from dslbench.run.progress import Progress
from dslbench.run.worker import FaultError, Worker
from modules import SelectiveMLP
from tests.harness.samples import RUN


@pytest.fixture
def gate():
    with contextlib.closing(Gate(SimpleNamespace(interpreted=False), ["cuda:0"], 1, 1)) as gate:
        yield gate


def jobs(call):
    return requested(cli.parse(["run", "--backends", "triton", "torch", *call.split()])).plan()


def test_every_subject_starts_with_its_candidates_and_keeps_its_trials_in_order(gate, monkeypatch):
    def call(worker, function, scope, subject, share):
        order.append(f"{subject.operator} {share.first}")
        return [Trial(task=order[-1])]

    order, (add, mm) = [], (Subject(name, "triton", "plain") for name in ("add", "mm"))
    monkeypatch.setattr(Worker, "call", call)
    gate.submit([add, mm, add])
    gate.wait(Progress())
    assert order == [f"{name} {first}" for first in range(4) for name in ("add", "mm")]
    assert [trial.task for trial in gate.trials(mm)] == ["mm 0", "mm 1", "mm 2", "mm 3"]


def test_the_tiers_of_an_operator_are_tried_apart(gate, monkeypatch):
    order = []
    monkeypatch.setattr(Worker, "call", lambda *call: order.append(call[3].tier) or [])
    gate.submit(Subject(op, "triton", tier) for op in ("add", "mm") for tier in ("tuned", "plain"))
    gate.wait(Progress())
    assert order == ["plain", "plain", "tuned", "tuned"] * 4


def test_a_rehearsal_leaves_pytorch_out_and_survives_a_fault(gate, monkeypatch):
    def crash(*_):
        raise FaultError("failed", "its process crashed", None)

    (job,) = jobs("--experiments ops --ops silu --directions forward")
    monkeypatch.setattr(
        Worker, "complete", lambda _, fill, own: [one.but(first_call_seconds=2) for one in own]
    )
    found = {(one.backend, one.first_call_seconds) for one in gate.rehearse(job).result()}
    assert found == {("triton", 2), ("torch", None)}
    monkeypatch.setattr(Worker, "complete", crash)
    assert gate.rehearse(job).result() == job.entries


def test_the_selective_mlp_is_rehearsed_with_its_own_calls(monkeypatch):
    def kinds(arguments):
        return [(x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x for x in arguments]

    def note(case, shape, records):
        rehearsed.append((case.operator, kinds(case.inputs(shape, torch.float16, "cpu"))))

    request = requested(cli.parse(["run", "--experiments", "gather", "--device", "cpu"]))
    job, (options,), rehearsed = request.plan()[0], request.options.values(), []
    monkeypatch.setattr(gather, "rehearse", note)
    job.rehearse(job.entries)
    dense, x, order = gather._setup(request.settings, options, "float16")
    mlp = SelectiveMLP(dense, "torch")
    mlp.backend = Mock(wraps=mlp.backend)
    with torch.no_grad():
        mlp(x, order[: job.entries[0].active])
    assert [(name, kinds(args)) for name, args, _ in mlp.backend.mock_calls] == rehearsed


def test_a_case_that_could_starve_the_trials_is_not_rehearsed(on_a_gpu, monkeypatch):
    call = "--experiments sweep --backends triton --ops softmax --directions forward"
    request = on_a_gpu(*call.split(), "--sweep-shapes", "4096x4096", "65536x65536")
    small, _ = planned = request.plan()
    monkeypatch.setattr(Worker, "complete", Mock())
    with contextlib.closing(LocalPool(request.settings, ["cuda:0"], 1)) as pool:
        pool._environment = RUN.environment
        assert list(pool._try_and_rehearse(Mock(), planned, Mock())) == [small]
