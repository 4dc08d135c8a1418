"""The processes beside the worker."""

import contextlib
import os

from dslbench.experiments.ergonomics.process import Process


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
