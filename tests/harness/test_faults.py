"""Faults, interruptions and many devices, in real processes."""

import contextlib
import functools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from dslbench.experiments import load_results
from tests.support import ROOT, dslbench

RUN = "run --add-operator faulty.py --experiments ops"
THREE = f"{RUN} --device cpu --ops first gated last"
LOCALLY = "import dslbench.run.slurm as cluster; cluster.CLUSTER = 'local'"


@pytest.fixture
def run(tmp_path):
    shutil.copy(ROOT / "tests/harness/faulty.py", tmp_path)
    return lambda call, **how: dslbench(*call.split(), cwd=tmp_path, **how)


@pytest.fixture
def start(run, tmp_path):
    """Start a run, and wait until it stands at the gate with `saved` on disk."""

    def start(call, saved, **how):
        popen = functools.partial(subprocess.Popen, start_new_session=True)
        process = stack.enter_context(run(call, start=popen, **how))
        stack.callback(process.kill)
        deadline = time.monotonic() + 600  # Or a mistake here would hang the whole suite.
        while not (processes(tmp_path, "gated") and saved in operators(tmp_path)):
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return process

    with contextlib.ExitStack() as stack:
        yield start
        (tmp_path / "gate").touch()


def records(folder):
    found = load_results(folder / "results").records.values()
    return {(record.operator, record.backend): record for record in found}


def operators(folder):
    return (
        {name for name, _ in records(folder)} if (folder / "results/results.json").exists() else ()
    )


def processes(folder, *names):
    log = folder / "calls.log"
    calls = map(str.split, log.read_text().splitlines() if log.exists() else ())
    return {int(call[2]) for call in calls if len(call) == 3 and call[0] in names}


def wait_until_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while "zombie" not in Path(f"/proc/{pid}/status").read_text():
            time.sleep(0.1)


@pytest.mark.thorough
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_fault_costs_its_own_case_alone(device, run, tmp_path):
    timeout = 30 if device == "cpu" else 90  # PyTorch's turn there includes compiling.
    result = run(f"{RUN} --device {device} --ops first greedy last mortal next --timeout {timeout}")
    assert result.returncode == 1, result.stderr
    found = records(tmp_path)
    lost = {key: (r.status, r.reason) for key, r in found.items() if r.status != "ok"}
    assert {name: status for (_, name), (status, _) in lost.items()} == {
        "greedy": "out of memory",
        **dict.fromkeys(("wrong", "hanging", "illegal", "late"), "failed"),
    }
    assert f"no progress in {timeout} s" in lost["mortal", "hanging"][1]
    assert ("Segmentation fault" if device == "cpu" else "CUDA") in lost["mortal", "illegal"][1]
    assert "exited with status 7" in lost["mortal", "late"][1]
    assert found["mortal", "good"].samples
    # Only a death brings a new worker.
    assert len(processes(tmp_path, "first", "greedy", "last")) == 1
    assert len(processes(tmp_path, "mortal", "next")) == 4
    assert "greedy, out of memory: greedy." in (tmp_path / "results/report.md").read_text()


@pytest.mark.parametrize(
    "fault",
    [
        "kill -9",
        *(pytest.param(one, marks=pytest.mark.thorough) for one in ("ctrl-c", "a full disk")),
    ],
)
def test_an_interrupted_run_is_whole_and_resumes(fault, run, start, tmp_path):
    # A shell's background job starts with Ctrl-C ignored.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(THREE, saved="first", prelude=prelude)
    before = records(tmp_path)
    if fault == "a full disk":
        size = (tmp_path / "results/results.json").stat().st_size
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        (tmp_path / "gate").touch()
    elif fault == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    _, errors = process.communicate()
    assert process.returncode == {"a full disk": 1, "ctrl-c": 130, "kill -9": -9}[fault], errors
    assert "Traceback" not in errors
    assert ("--resume" in errors) == (fault != "kill -9")
    wait_until_ended(*processes(tmp_path, "gated"))
    assert records(tmp_path) == before
    assert not list((tmp_path / "results").glob("*.draft"))

    (tmp_path / "gate").touch()
    (tmp_path / "calls.log").unlink()
    resumed = run(f"{THREE} --resume")
    assert "1 failed" in resumed.stderr  # The wrong candidate of the first operator still counts.
    assert operators(tmp_path) == {"first", "gated", "last"}
    assert records(tmp_path).items() >= before.items()
    assert not processes(tmp_path, "first")
    assert len(load_results(tmp_path / "results").runs) == 1


@pytest.mark.thorough
def test_a_second_command_is_kept_out_of_the_folder(run, start, tmp_path):
    first = start(THREE, saved="first")
    for call in (THREE, "report"):
        second = run(call)
        assert (second.returncode, "another dslbench is writing" in second.stderr) == (2, True)
    assert run("report --output-dir elsewhere").returncode == 0
    (tmp_path / "gate").touch()
    first.communicate()
    assert operators(tmp_path) == {"first", "gated", "last"}


@pytest.mark.thorough
def test_resuming_names_what_differs_and_repeating_keeps_the_earlier_records(run, tmp_path):
    call, path = f"{RUN} --device cpu --ops last", tmp_path / "results/results.json"
    assert run(f"{call} --resume").returncode == 0
    earlier = load_results(path)
    assert f"torch=={earlier.environment.packages['torch']}\n" in (
        path.with_name("requirements-pinned.txt").read_text()
    )

    path.write_text(changed := path.read_text().replace('"CPU"', '"Another GPU"'))
    with (tmp_path / "faulty.py").open("a") as file:
        file.write("# Changed.\n")
    refused = run(f"{call} --resume --seed 1")
    assert (refused.returncode, path.read_text()) == (2, changed)
    for cause in ("hardware: Another GPU before, CPU now", "source code", "seed: 0 before, 1 now"):
        assert cause in refused.stderr

    earlier.save(path.parent)
    script = path.with_name("repeat.sh").read_text()
    shell = 'dslbench() { printf "%s\\n" "$@"; }\n' + script
    arguments = subprocess.check_output(["sh", "-c", shell, "repeat.sh", "results"], text=True)
    assert run(arguments).returncode == 0
    later = load_results(path)
    assert later.runs[0].settings == later.runs[1].settings
    assert later.superseded == [record.stored() for record in earlier.records.values()]


def test_a_shape_that_cannot_fit_is_never_allocated(run, tmp_path):
    call = "run --backends torch --experiments sweep --ops scaled_dot_product_attention"
    # Its inputs are small, and the reference's scores are not.
    result = run(f"{call} --directions forward --sweep-shapes 1x1x16x16 1x1x4000000x16")
    assert result.returncode == 1
    assert "needs at least 59,605.7 GiB" in result.stderr
    found = load_results(tmp_path / "results").records.values()
    assert {(r.shape[2], r.status) for r in found} == {(16, "ok"), (4 * 10**6, "out of memory")}
    assert [bool(record.device) for record in found] == [r.status == "ok" for r in found]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("where", "prelude"),
    [("--devices cpu cpu", ""), ("--device cpu --slurm-partition any --slurm-jobs 2", LOCALLY)],
    ids=["devices", "slurm"],
)
def test_cases_spread_and_each_stays_on_one_device(where, prelude, start, tmp_path):
    # While one device stands at the gate, the other goes on.
    process = start(f"{RUN} --ops gated last next {where}", saved="last", prelude=prelude)
    (tmp_path / "gate").touch()
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert operators(tmp_path) == {"gated", "last", "next"}
    assert len(processes(tmp_path, "last")) == 1
    assert len(processes(tmp_path, "gated", "last", "next")) == 2


@pytest.mark.thorough
def test_a_cancelled_slurm_job_leaves_its_cases_missing(start, tmp_path):
    call = f"{THREE} --slurm-partition any --slurm-jobs 1"
    process = start(call, saved="first", prelude=LOCALLY)
    (worker,) = processes(tmp_path, "gated")
    task = re.search(r"PPid:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]
    os.kill(worker, signal.SIGTERM)
    time.sleep(1)  # Time for a task that took this for a crash to record it.
    os.kill(int(task), signal.SIGTERM)
    assert "2 cases did not run" in process.communicate()[1]
    assert operators(tmp_path) == {"first"}
    wait_until_ended(worker)


@pytest.mark.thorough
def test_a_node_of_another_kind_runs_nothing(run, tmp_path):
    prelude = f"""{LOCALLY}
describe = cluster.ClusterPool.describe
def another(self):
    describe(self).hardware = "Another GPU"
    return self._environment
cluster.ClusterPool.describe = another"""
    result = run(f"{RUN} --ops last --device cpu --slurm-partition any", prelude=prelude)
    assert result.returncode == 1
    assert "unlike the first: hardware: Another GPU before, CPU now" in result.stderr
    assert "1 cases did not run" in result.stderr
    assert not json.loads((tmp_path / "results/results.json").read_text())["records"]
