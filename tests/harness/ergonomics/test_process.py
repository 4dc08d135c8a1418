"""The processes beside the worker."""

import contextlib
import os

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
