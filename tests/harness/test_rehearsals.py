"""What is compiled ahead of a GPU's jobs, by whom, and in which process the jobs then run."""

import contextlib
import threading
import time
from collections import defaultdict
from unittest.mock import Mock

import pytest
import torch
import triton

from dslbench import cli
from dslbench.cli.run import requested
from dslbench.experiments.gather import run as gather
from dslbench.measure import rehearsals
from dslbench.measure.job import Job, Rehearsal
from dslbench.measure.trials import Trial
from dslbench.results.records import Record
from dslbench.run import pool
from dslbench.run.ahead import Rehearsals
from dslbench.run.gate import Gate
from dslbench.run.progress import Progress
from dslbench.run.worker import FaultError, Worker
from modules import SelectiveMLP
from ops.shared.machine.internals import compiled_on_a_busy_gpu
from ops.shared.tuning import forced, likeliest
from tests.harness.samples import RUN
from tests.support import DEVICE

GIB = 2**30


@pytest.fixture
def gate():
    with contextlib.closing(Gate(Mock(interpreted=False), ["cuda:0"], 1, 4)) as gate:
        yield gate


def rehearsed(gate, job, spare=0, with_pytorch=True):
    (ahead := Rehearsals(gate, spare)).submit([job], with_pytorch)
    return ahead.entries(job)


def test_each_compiler_gains_its_seconds_and_a_fault_is_survived(gate, on_a_gpu, monkeypatch):
    call = "--experiments ops --ops silu --directions forward --backends triton torch"
    (job,) = on_a_gpu(*call.split()).plan()
    monkeypatch.setattr(
        Worker, "complete", lambda _, fill, own: [one.but(first_call_seconds=2) for one in own]
    )
    for with_pytorch, more in (True, {"compiled"}), (False, set()):
        entries = rehearsed(gate, job, with_pytorch=with_pytorch)
        assert {x.variant for x in entries if x.first_call_seconds} == {"tuned", "plain", *more}
    monkeypatch.setattr(Worker, "complete", Mock(side_effect=FaultError("failed", "crash", None)))
    assert rehearsed(gate, job) == job.entries


@pytest.mark.parametrize(("spare", "most_at_once"), [(7, 0), (8, 1), (17, 2)])
def test_large_rehearsals_never_outgrow_the_spare_memory(spare, most_at_once, gate, monkeypatch):
    def complete(worker, fill, own):
        inside.append(own)
        counts.append(len(inside))
        time.sleep(0.05)
        inside.remove(own)
        return own

    inside, counts = [], []
    monkeypatch.setattr(Worker, "complete", complete)
    entries = [Record(experiment="moe", backend=name) for name in "abcd"]
    rehearsed(gate, Job("", entries, print, rehearsal=Rehearsal(print, 10 * GIB)), spare * GIB)
    assert max(counts, default=0) <= most_at_once
    assert len(counts) == 4 * bool(most_at_once)


@pytest.fixture
def run_on(on_a_gpu, monkeypatch):
    """Returns each worker's deeds, with `timed` for a job's and `trial` once all trials ended."""

    def run(memory_gib, mode="Default"):
        def call(worker, function, *arguments):
            if function is rehearsals.start_the_compiler:
                return None
            # The trials end only once the jobs that may run beside them have.
            counted.wait(10 * (mode == "Default"))
            time.sleep(0.02)
            deeds.append((worker, "trial", None))
            return [Trial(task="", status="unsupported")]

        def complete(worker, fill, own):
            kind = "rehearsal" if getattr(fill, "func", None) is rehearsals.perform else "job"
            deeds.extend((worker, kind, one) for one in own)
            if own[0].experiment == "code":
                counted.set()
            return own

        deeds, counted = [], threading.Event()
        monkeypatch.setattr(Worker, "call", call)
        monkeypatch.setattr(Worker, "complete", complete)
        monkeypatch.setattr(pool, "most_at_once", lambda _: 2)
        monkeypatch.setattr(pool, "host_bytes", lambda: 128 * GIB)
        call_line = "--experiments code ops generate sweep --ops silu --backends triton torch"
        request = on_a_gpu(*call_line.split(), "--model", "random:llama-8b")
        with contextlib.closing(pool.LocalPool(request.settings, ["cuda:0"], 1)) as local:
            gpu = {"compute_mode": mode}
            local._environment = RUN.environment.but(memory_bytes=memory_gib * GIB, gpu=gpu)
            jobs = request.plan()
            assert {job for job, _ in local.run(jobs, 0, Progress())} == {*jobs}
        return deeds

    return run


def experiments_by_worker(deeds):
    found = defaultdict(set)
    for worker, _, record in (deed for deed in deeds if deed[1] == "job"):
        found[worker].add(record.experiment)
    return found


def test_only_what_needs_no_device_runs_beside_the_trials(run_on):
    deeds = run_on(80)
    last = max(place for place, (_, kind, _) in enumerate(deeds) if kind != "job")
    assert {one.experiment for _, kind, one in deeds[:last] if kind == "job"} == {"code"}


def test_a_gpu_for_one_process_has_nothing_beside_its_trials(run_on):
    deeds = run_on(80, "Exclusive_Process")
    kinds = [kind == "job" for _, kind, _ in deeds]
    assert kinds == sorted(kinds)
    (worker,) = experiments_by_worker(deeds)
    assert {kind for own, kind, _ in deeds if own is worker} == {"job"}


@pytest.mark.parametrize(("mode", "processes"), [("Default", 1 + 3), ("Exclusive_Process", 1)])
def test_the_trials_workers_start_early_where_they_fit(mode, processes, on_a_gpu, monkeypatch):
    started, gpu = [], Mock(total_memory=10 * GIB)
    monkeypatch.setattr(Worker, "start", lambda worker: started.append(worker))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    monkeypatch.setattr("dslbench.run.environment.query", lambda *_: {"compute_mode": mode})
    monkeypatch.setattr("dslbench.measure.processes.cores", lambda: 16)
    monkeypatch.setattr("dslbench.measure.processes.host_bytes", lambda: 128 * GIB)
    pool.LocalPool(on_a_gpu().settings, ["cuda:0"], 1).start().close()
    assert len(set(started)) == processes


def test_a_worker_loads_its_own_jobs_and_never_pytorchs_untimed_choices(run_on):
    deeds = run_on(80)
    own = experiments_by_worker(deeds)
    assert [*own.values()] == [{"code", "ops"}, {"generate"}, {"sweep"}]
    loaded = [(worker, one) for worker, kind, one in deeds if kind == "rehearsal" and worker in own]
    assert {worker for worker, _ in loaded} == {*own}
    assert all(one.experiment in own[worker] and one.backend == "triton" for worker, one in loaded)


def test_no_worker_starts_ahead_where_a_job_may_need_its_memory(run_on):
    assert len(experiments_by_worker(run_on(24))) == 1


def test_the_selective_mlp_is_rehearsed_with_its_own_calls():
    def kinds(arguments):
        return [(x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x for x in arguments]

    request = requested(cli.parse(["run", "--experiments", "gather", "--device", "cpu"]))
    (options,) = request.options.values()
    dense, x, order = gather._setup(request.settings, options, "float16")
    mlp = SelectiveMLP(dense, "torch")
    mlp.backend = Mock(wraps=mlp.backend)
    with torch.no_grad():
        mlp(x, order[:512])
    assert [(name, kinds(args)) for name, args, _ in mlp.backend.mock_calls] == [
        (case.operator, kinds(case.inputs(shape, torch.float16, "cpu")))
        for case, shape in gather.calls(options, 512)
    ]


def test_inductor_keeps_no_time_of_a_busy_gpu(tmp_path):
    from torch._inductor.fx_passes import pad_mm
    from torch._inductor.runtime.autotune_cache import AutotuneCache

    def choose():
        cache = AutotuneCache.create({}, str(tmp_path / "kernel.py"), "hash")
        cache.save(triton.Config({"XBLOCK": 8}), time_taken_ns=1)
        return len([*tmp_path.glob("*.best_config")])

    with compiled_on_a_busy_gpu():
        assert choose() == 0
        with pytest.raises(NotImplementedError):
            pad_mm.set_cached_base_mm_benchmark_time("product", 1.0)
    assert choose() == 1


@pytest.mark.parametrize(
    "call",
    [
        "ops --ops rms_norm sparse_bwd_dw",
        "sweep --ops poly_norm --directions forward",
        "moe --moe-parts dw block_forward",
        pytest.param("generate --model random:tiny", marks=pytest.mark.gpu),
        "gather",
        "train",
        "compile --ops silu",
    ],
    ids=lambda call: call.split()[0],
)
def test_a_rehearsal_meets_the_kernels_of_its_job(call, offline, monkeypatch):
    def note(tuner, arguments):
        met.add(tuner.launch)
        return likeliest(tuner, arguments) if DEVICE == "cuda" else tuner._best(arguments)

    def launches(fill, entries):
        met.clear()
        fill(entries)
        return {*met}

    met, line = set(), f"run --quick --rounds 2 --backends triton --experiments {call}"
    monkeypatch.setattr(rehearsals, "failing_alone", contextlib.nullcontext)
    monkeypatch.setattr(rehearsals, "_compiling_its_search", note)
    job = requested(cli.parse(line.split())).plan()[-1]
    own = [entry for entry in job.entries if rehearsals.has_kernels(entry)]
    ahead = launches(job.rehearsal.compile, [entry.but() for entry in own])
    assert ahead
    if job.experiment != "compile":  # Without a GPU it needs a process of its own.
        with forced(note):
            assert launches(job.measure, own) == ahead


@pytest.mark.gpu
@pytest.mark.parametrize("call", ["softmax --directions forward", "rms_norm --directions backward"])
def test_a_job_finds_the_graphs_that_its_rehearsal_compiled(call, offline, tmp_path, monkeypatch):
    from torch._dynamo.utils import counters

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(rehearsals, "failing_alone", contextlib.nullcontext)
    line = f"run --quick --rounds 2 --backends torch --experiments ops --ops {call}"
    (job,) = requested(cli.parse(line.split())).plan()
    own = [entry for entry in job.entries if rehearsals.is_compiled(entry)]
    job.rehearsal.compile(own)
    assert not [*tmp_path.rglob("*.best_config")]
    counters.clear()
    job.measure(own)
    assert {entry.status for entry in own} == {"ok"}
    assert counters["inductor"]["fxgraph_cache_hit"] > 0
    assert counters["inductor"]["fxgraph_cache_miss"] == 0
