"""What a run asks of Slurm, and makes of its answers, with stand-ins for its commands."""

import os

import pytest

from dslbench import cli

COMMANDS = {
    "srun": "",
    "scancel": "",
    "sbatch": 'cp "$1" script; echo "Submitted batch job 77"',
    "sacct": "echo 'JobID|State|NodeList'; echo '77|PREEMPTED|node'",
    # It cannot reach the controller, then finds the job requeued, and then gone.
    "squeue": "echo >> asked; case $(wc -l < asked) in 1) exit 1;; 2) echo 5 77;; *) echo 5;; esac",
}


@pytest.mark.parametrize("option", ["cpus-per-task", "cpus_per_task"])
def test_a_preempted_job_ends_the_wait_and_srun_gets_the_cores(
    option, tmp_path, monkeypatch, capsys
):
    for name, body in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    for name in ("_POLL_SECONDS", "_QUEUE_SECONDS"):
        monkeypatch.setattr(f"dslbench.run.slurm.{name}", 0)
    call = "run --experiments ops --ops add --backends torch --slurm-partition gpu --slurm-options"
    assert cli.main([*call.split(), f"{option}=16"]) == 2
    assert "job 77 failed (it left the queue with no result" in capsys.readouterr().err
    assert (tmp_path / "asked").read_text() == "\n" * 3
    lines = (tmp_path / "script").read_text().splitlines()
    assert "#SBATCH --cpus-per-task=16" in lines
    assert "--cpus-per-task=16" in next(line for line in lines if line.startswith("srun")).split()
