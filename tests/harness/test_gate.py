"""What the gate gives its workers on a GPU, and in which order. The workers are stand-ins."""

import contextlib
from types import SimpleNamespace

import pytest

from dslbench.measure.trials import Subject, Trial
from dslbench.run.gate import Gate
from dslbench.run.progress import Progress
from dslbench.run.worker import Worker


@pytest.fixture
def gate():
    with contextlib.closing(Gate(SimpleNamespace(interpreted=False), ["cuda:0"], 1, 1)) as gate:
        yield gate


def test_every_subject_starts_with_its_candidates_and_keeps_its_trials_in_order(gate, monkeypatch):
    def call(worker, function, scope, subject, share):
        order.append(f"{subject.operator} {share.first}")
        return [Trial(task=order[-1])]

    order, (add, mm) = [], (Subject(name, "triton", "plain") for name in ("add", "mm"))
    monkeypatch.setattr(Worker, "call", call)
    gate.submit([add, mm, add])
    gate.wait(Progress())
    assert order == [f"{name} {first}" for first in range(4) for name in ("mm", "add")]
    assert [trial.task for trial in gate.trials(mm)] == ["mm 0", "mm 1", "mm 2", "mm 3"]


def test_the_tiers_of_an_operator_are_tried_apart(gate, monkeypatch):
    order = []
    monkeypatch.setattr(Worker, "call", lambda *call: order.append(call[3].tier) or [])
    gate.submit(Subject(op, "triton", tier) for op in ("add", "mm") for tier in ("tuned", "plain"))
    gate.wait(Progress())
    assert order == ["plain", "plain", "tuned", "tuned"] * 4
