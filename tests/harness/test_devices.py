"""What a run makes of its devices, with stand-ins for GPUs."""

import multiprocessing
import os
import signal
from unittest.mock import Mock

import pytest
import torch

from dslbench import cli
from dslbench.errors import UsageError
from dslbench.measure import devices, settings
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.results.records import Record
from dslbench.run.placement import choose_placement
from dslbench.run.pool import LocalPool
from dslbench.run.seat import Seat
from dslbench.run.watch import Watch
from dslbench.run.worker import Worker
from tests.harness.samples import RUN

WORKER = 4242
SMI = """#!/bin/sh
case "$1" in
  *compute-apps*) printf '%s\\n' {pids} ;;
  *throttle*) echo '{mask}, {limit}, 700.00 W' ;;
esac
"""


@pytest.fixture
def options(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    return lambda call: cli.parse(["run", *call.split()])


@pytest.mark.parametrize(
    ("reading", "causes"),
    [
        ({}, []),
        ({"mask": "0x0000000000000005"}, []),
        ({"mask": "0x0000000000000048"}, ["a hardware slowdown", "heat"]),
        ({"mask": "[N/A]", "limit": "[N/A]"}, []),
        ({"limit": "350.00 W"}, ["a power limit of 350.00 W"]),
        ({"pids": f"{WORKER} {os.getpid()}"}, []),
        ({"pids": f"{WORKER} 77"}, ["shared"]),
        ({"pids": "99"}, []),
        ({"pids": "99 77"}, ["shared"]),
    ],
)
def test_a_throttled_or_shared_gpu_is_warned_of(reading, causes, tmp_path, monkeypatch):
    usual = {"mask": "0x0000000000000000", "limit": "700.00 W", "pids": WORKER}
    (tmp_path / "nvidia-smi").write_text(SMI.format(**usual | reading))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for warning, cause in zip(Watch("uuid").warnings(WORKER), causes, strict=True):
        assert cause in warning


def test_workers_that_wait_for_their_turn_are_no_strangers(tmp_path, monkeypatch):
    def warnings(pids):
        (tmp_path / "nvidia-smi").write_text(SMI.format(mask="", limit="", pids=pids))
        (tmp_path / "nvidia-smi").chmod(0o755)
        return len(Watch("uuid").warnings(WORKER, 4343))

    monkeypatch.setenv("PATH", str(tmp_path))
    listed = f"{WORKER} 4343", "98 99", f"{WORKER} 4343 77", "98 99 77"
    assert list(map(warnings, listed)) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("fields", "warnings"),
    [
        ({"experiment": "ops", "status": "ok", "samples": [[1.0]]}, ["shared"]),
        ({"experiment": "ops", "status": "unsupported"}, []),
        ({"experiment": "code", "status": "ok"}, []),
    ],
)
def test_only_a_job_with_times_is_warned_of(fields, warnings):
    entries, seat = [Record(backend="triton", **fields)], Seat(None, "cuda", 1)
    seat.worker = Mock(device="cuda", complete=lambda _, own: own)
    seat._watch = Mock(warnings=lambda _: ["shared"])
    assert seat.run(Job("add", entries, print), entries).warnings == warnings


def test_gpus_go_by_their_numbers(options):
    placement = choose_placement(options("--devices 3 cuda:1"))
    assert (placement.devices, placement.kind) == (("cuda:3", "cuda:1"), "cuda")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("--devices 0 4", "unknown device 'cuda:4'"),
        ("--devices 0 cuda", "each GPU once"),
        ("--devices 0 cpu", "no CPU beside"),
        ("--devices 0 --slurm-partition gpu", "neither"),
        ("--device cuda:1 --slurm-partition gpu", "Slurm chooses"),
        ("--slurm-options account", "name=value"),
    ],
)
def test_a_wrong_placement(call, message, options):
    with pytest.raises(UsageError, match=message):
        choose_placement(options(call))


def test_unlike_gpus_never_mix(monkeypatch):
    kinds = {"cuda:0": "H100", "cuda:1": "A100"}
    monkeypatch.setattr(
        Worker, "call", lambda self, *_: RUN.environment.but(hardware=kinds[self.device])
    )
    with pytest.raises(UsageError, match="cuda:0 is H100, cuda:1 is A100"):
        LocalPool(None, list(kinds), timeout=1).describe()


@pytest.mark.thorough
def test_an_interpreters_worker_has_one_thread(monkeypatch):
    """It has one for each core if anything imports PyTorch before the worker has said so."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    worker = Worker(settings.choose_scope(cli.parse(["check"]), "cpu"), "cpu", timeout=600)
    threads = worker.call(torch.get_num_threads)
    worker.stop()
    assert threads == 1


def status_of_a_terminated_fork():
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=signal.raise_signal, args=(signal.SIGTERM,))
    child.start()
    child.join()
    signal.raise_signal(signal.SIGTERM)  # The worker itself goes on.
    return child.exitcode


@pytest.mark.thorough
def test_a_worker_can_terminate_its_forks():
    worker = Worker(settings.choose_scope(cli.parse(["check"]), "cpu"), "cpu", timeout=600)
    status = worker.call(status_of_a_terminated_fork)
    worker.stop()
    assert status == -signal.SIGTERM


def test_an_error_that_spoils_the_gpu_ends_the_job(monkeypatch):
    monkeypatch.setattr(devices, "usable", lambda: False)
    with pytest.raises(RuntimeError, match="illegal"), failing_alone(Record(experiment="")):
        raise RuntimeError("an illegal memory access")


@pytest.mark.parametrize(
    ("experiment", "huge"),
    [
        ("gather", "--gather-features 10000000"),
        ("moe", "--moe-tokens 1000000000"),
        ("train", "--train-d-model 100000"),
        ("sweep", "--ops mm --sweep-shapes 1000000x16x1000000"),
    ],
)
def test_every_default_fits_an_h100_and_a_huge_size_does_not(experiment, huge, on_a_gpu):
    def needs(call):
        request = on_a_gpu("--backends", "torch", "--experiments", experiment, *call.split())
        return [job.least_bytes for job in request.plan()]

    assert 0 < min(needs("")) <= max(needs("")) < 80e9 < min(needs(huge))
