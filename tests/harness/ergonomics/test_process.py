"""The processes beside the worker."""

import contextlib
import os

import pytest

from dslbench.experiments.ergonomics.process import Process
from tests.support import ROOT, python

START = (
    f"from {Process.__module__} import Process; p = Process('cpu', (), {{}}); p.start(); p.stop()"
)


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


def test_a_package_of_the_users_called_ops_is_not_taken_for_ours(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/__init__.py").touch()
    result = python("-c", f"import sys; sys.path[0] = {str(ROOT)!r}; {START}", cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_temporary_folder_too_deep_for_a_socket_is_named(tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    result = python("-c", START, TMPDIR=str(folder))
    # Newer Pythons move the socket elsewhere.
    assert result.returncode == 0 or "TMPDIR: AF_UNIX path too long" in result.stderr


@pytest.mark.parametrize(
    ("said", "raised"),
    [
        ("device(s) is/are busy or unavailable", "NotImplementedError: the GPU takes no further"),
        ("out of memory", "could not start on this device: RuntimeError: out of memory"),
    ],
)
def test_a_gpu_in_exclusive_mode_is_no_failure(said, raised):
    stand_in = f"""
import multiprocessing, unittest.mock, {Process.__module__} as own
own._FORKS = multiprocessing.get_context("fork")
own.devices.prepare = unittest.mock.Mock(side_effect=RuntimeError({said!r}))
"""
    assert raised in python("-c", stand_in + START).stderr
