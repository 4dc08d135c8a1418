"""The processes beside the worker."""

import contextlib
import os

from dslbench.experiments.ergonomics.process import Process
from tests.support import python


def test_each_has_the_environment_of_its_own_time_and_no_language(monkeypatch):
    def seen(environment):
        with contextlib.ExitStack() as ending:
            ending.callback((process := Process("cpu", (), environment)).stop)
            assert not process.call(60, eval, "'triton' in __import__('sys').modules")
            return process.call(60, os.getenv, "MARK")

    monkeypatch.setenv("MARK", "first")
    assert seen({}) == "first"
    assert seen({"MARK": None}) is None
    monkeypatch.setenv("MARK", "second")
    assert seen({}) == "second"
    monkeypatch.delenv("MARK")
    assert seen({}) is None


def test_its_import_leaves_the_gpu_alone():
    """CUDA does not survive a fork, even if it was only asked for its devices."""
    program = f"""
import torch
torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = None
import {Process.__module__}
"""
    result = python("-c", program)
    assert result.returncode == 0, result.stderr


def test_a_temporary_folder_too_deep_for_a_socket_is_named(tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    program = f"from {Process.__module__} import Process; Process('cpu', (), {{}}).start()"
    result = python("-c", program, TMPDIR=str(folder))
    # Newer Pythons move the socket elsewhere.
    assert result.returncode == 0 or "TMPDIR: AF_UNIX path too long" in result.stderr
