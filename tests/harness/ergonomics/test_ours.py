"""The patches and the declarations of the backends that come with dslbench."""

import contextlib
import dataclasses
import importlib
import sys

import pytest

import ops
from dslbench import cli
from dslbench.cli.run import requested
from dslbench.experiments.code.sources import Home
from dslbench.experiments.ergonomics import (
    CHANGE,
    CHANGES,
    EDITED_LINE,
    MISTAKES,
    ErgonomicsRecord,
    attempts,
    edits,
    folder,
    messages,
    patches,
    reading,
)
from dslbench.experiments.ergonomics.attempts import Attempt
from dslbench.experiments.ergonomics.copies import Copy
from dslbench.experiments.ergonomics.process import ONLY_COMPILING, Process
from dslbench.experiments.ergonomics.tasks import TASKS
from dslbench.measure.accuracy import CheckError
from ops.shared import discovery
from tests.support import DEVICE, ROOT

DECLARING = [x for x in ops.installed_backends() if (ROOT / "ops" / x / folder.FOLDER).is_dir()]
# Without a GPU, CUDA C++ and TileLang are emulated, and Gluon is only compiled.
RUNNING = [x for x in DECLARING if x in (*ops.available_backends(), "cuda", "tilelang")]


@pytest.fixture(scope="module")
def settings():
    return requested(cli.parse(["run", "--quick", "--backends", "triton"])).settings


@pytest.fixture(scope="module")
def compiler():
    yield (process := Process("cpu", [], ONLY_COMPILING))
    process.stop()


def prepared(settings, name, task, tmp_path):
    revisions = patches.apply(folder.patch_of(name, task), Home.of_backend(name).path)
    (copy := Copy(name, task, tmp_path / "copy", revisions)).write()
    return Attempt(settings, copy, TASKS[task].quick, {})


@contextlib.contextmanager
def attempt_at(settings, name, task, tmp_path):
    attempt = prepared(settings, name, task, tmp_path)
    copy = attempt.copy
    with contextlib.ExitStack() as stack:
        if name == "cuda" and DEVICE == "cpu":
            on_cpu = importlib.import_module("tests.cuda.cpu").on_cpu
            stack.enter_context(on_cpu())
            stack.enter_context(on_cpu(discovery.import_path(copy.package, copy.folder).TOOLCHAIN))
        if name == "tilelang" and DEVICE == "cpu":
            stack.enter_context(importlib.import_module("tests.tilelang.cpu").on_cpu())
            # No patch edits the runtime, and the emulator knows only the original's types.
            sys.modules[f"{copy.package}.runtime"] = sys.modules["ops.tilelang.runtime"]
        yield attempt._replace(configs=attempts.compile_unchanged(attempt))


@pytest.mark.every_case
@pytest.mark.no_launch
@pytest.mark.parametrize("name", DECLARING)
def test_every_patch_is_there_and_still_applies(name):
    assert TASKS.keys() == {*CHANGES, *MISTAKES}
    assert folder.strays(name) == []
    for task in TASKS.keys() - folder.declarations_of(name).cannot_be_written.keys():
        patch = folder.patch_of(name, task)
        assert patch, f"{name} has no {task}.patch"
        edit = patches.measure(patch, patches.apply(patch, Home.of_backend(name).path))
        assert edit.added + edit.removed > 0


@pytest.mark.every_case
@pytest.mark.no_launch
@pytest.mark.parametrize("name", DECLARING)
def test_each_gap_has_its_reason_and_nothing_else_has(name):
    declared = folder.declarations_of(name)
    explained = [*declared.not_written, *declared.cannot_be_expressed]
    operators, paths = (set(reading.missing(name, tier)) for tier in ops.TIERS)
    # Another backend's new tuned path is a gap that needs no word.
    assert sorted(set(explained) - paths) == sorted(operators)
    assert len(explained) == len(set(explained))
    assert declared.escapes


@pytest.mark.no_launch
@pytest.mark.thorough("cuda", "gluon", "helion", "ninetoothed", "tilelang")
@pytest.mark.parametrize("name", RUNNING)
@pytest.mark.parametrize("task", CHANGES)
def test_a_change_passes_its_reference(settings, name, task, tmp_path):
    with attempt_at(settings, name, task, tmp_path) as attempt:
        assert attempts.run_patched(attempt) == attempts.Step(pytorch_ops=[])
        attempt.copy.require_used()


@pytest.mark.parametrize("task", CHANGES)
def test_the_unchanged_operator_fails_a_changes_reference(settings, task):
    attempt = Attempt(settings, Copy("torch", task, ROOT, []), TASKS[task].quick, {})
    unchanged = ops.get_backend("torch").operators[TASKS[task].operator]

    def call(*arguments):
        return unchanged(*arguments[: len(arguments) - attempt.task.added], **attempt.task.options)

    with pytest.raises(CheckError, match="error is"):
        attempt.checker().run(call)


def test_a_change_is_timed_and_a_wrong_one_is_not(settings, tmp_path):
    record = ErgonomicsRecord(question=CHANGE, task="log_softmax", backend="triton", status="ok")
    right, wrong = record.but(), record.but(backend="other")
    with attempt_at(settings, "triton", "log_softmax", tmp_path) as attempt:
        (unpatched := attempt.copy._replace(folder=tmp_path / "other", revisions=[])).write()
        edits.time_changes(settings, [(right, attempt), (wrong, attempt._replace(copy=unpatched))])
    assert (right.status, right.seconds > 0) == ("ok", True)
    assert (wrong.status, wrong.samples) == ("failed", [])
    assert wrong.reason.startswith("error is")


@pytest.mark.thorough
@pytest.mark.skipif("cuda" not in DECLARING or DEVICE != "cpu", reason="emulates CUDA C++")
@pytest.mark.parametrize(
    "task", ["unmasked_bound", "wrong_padding", "swapped_strides", "missing_barrier", "wrong_axis"]
)
def test_the_mistakes_that_cuda_compiles_are_mistakes(settings, task, tmp_path):
    with attempt_at(settings, "cuda", task, tmp_path) as attempt:
        attempts.run_unchanged(attempt)
        step = attempts.run_patched(attempt)
    assert step.wrong or "misaligned" in step.error


@pytest.mark.thorough
@pytest.mark.skipif("tilelang" not in DECLARING, reason="needs TileLang")
def test_tilelangs_wrong_padding_is_a_mistake(settings, tmp_path):
    with attempt_at(settings, "tilelang", "wrong_padding", tmp_path) as attempt:
        attempts.run_unchanged(attempt)
        assert attempts.run_patched(attempt).wrong


def compiled(compiler, attempt):
    """For sm_90, as the experiment does it."""
    attempt = attempt._replace(settings=dataclasses.replace(attempt.settings, device="cpu"))
    configs = compiler.call(600, attempts.compile_unchanged, attempt)
    return compiler.call(600, attempts.compile_patched, attempt._replace(configs=configs))


@pytest.mark.thorough
@pytest.mark.parametrize("task", [*CHANGES, "unmasked_bound", "wrong_padding", "missing_barrier"])
def test_gluons_patch_compiles(settings, task, compiler, tmp_path):
    assert compiled(compiler, prepared(settings, "gluon", task, tmp_path)) == attempts.Step()


@pytest.mark.thorough
@pytest.mark.no_launch
@pytest.mark.parametrize("name", [x for x in DECLARING if x in ("gluon", "tilelang")])
@pytest.mark.parametrize(
    "task", ["mismatched_tiles", "misspelt_name", "wrong_axis", "missing_argument"]
)
def test_a_refusal_is_traced_to_the_edited_line(settings, name, task, compiler, tmp_path):
    attempt = prepared(settings, name, task, tmp_path)
    step = compiled(compiler, attempt)
    said = messages.message(compiler.log + step.error, step.frames, attempt.copy)
    assert (bool(step.error), said.points_to) == (True, EDITED_LINE)
