"""The experiment in real processes, on a backend from outside that has only some patches."""

import difflib

import pytest

from dslbench.experiments import load_results
from dslbench.experiments.ergonomics import EDITED_LINE, OUTCOMES
from tests.support import dslbench

SOFTMAX = """\
import os

import triton
import triton.language as tl

from .sizes import BLOCK


@triton.jit
def kernel(input, output, n, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    places = tl.program_id(0) * n + cols
    x = tl.load(input + places, cols < n, other=float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x))
    tl.store(output + places, weights / tl.sum(weights), cols < n)


def launch(input, output):
    kernel[(len(input),)](input, output, input.shape[1], BLOCK)
"""
# The patches stand for outcomes, and not all for the mistakes of their names.
PATCHES = {
    "log_softmax": ("weights / tl.sum(weights)", "tl.log(weights / tl.sum(weights))"),
    "misspelt_name": ("tl.sum(weights)", "tl.sum(wieghts)"),
    "wrong_padding": ('other=float("-inf")', "other=0"),
}


def diff(old, new, text=SOFTMAX, name="kernels/softmax.py"):
    versions = (one.splitlines(True) for one in (text, text.replace(old, new)))
    return "".join(difflib.unified_diff(*versions, name, name))


def run(tmp_path, patches, *more, declared=""):
    files = {f"ergonomics/{name}.patch": patch for name, patch in patches.items()}
    files |= {"kernels/softmax.py": SOFTMAX, "kernels/sizes.py": "BLOCK = 8192\n"}
    files |= {"kernels/unused.py": "x = 1\n", "ergonomics/declarations.toml": declared}
    for name, text in files.items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text)
    call = "run --experiments ergonomics --add-backend mine --backends mine"
    done = dslbench(*call.split(), *more, cwd=tmp_path)
    records = load_results(tmp_path / "results").records.values()
    assert (tmp_path / "mine/kernels/softmax.py").read_text() == SOFTMAX
    return done, {record.task or record.question: record for record in records}


@pytest.mark.thorough
def test_some_patches_and_a_wait(tmp_path):
    patches = {name: diff(*edit) for name, edit in PATCHES.items()}
    declared = "[cannot_be_written]\nodd_tile = 'It has no tiles.'"
    done, records = run(tmp_path, patches, "--ops", "softmax", "mm", declared=declared)
    assert done.returncode == 0, done.stderr
    assert "leaked" not in done.stderr
    change = records["log_softmax"]
    assert (change.status, change.edit.added, change.edit.removed) == ("ok", 5, 0)
    outcomes = {name: one.reaction.outcome for name, one in records.items() if one.reaction}
    assert outcomes == {
        "odd_tile": "cannot be written",
        "misspelt_name": "refused when compiling",
        "wrong_padding": "silently wrong",
    }
    said = records["misspelt_name"].reaction.message
    assert (said.points_to, "wieghts is not defined" in said.text) == (EDITED_LINE, True)
    assert records["wrong_axis"].reason == records["bias_gelu"].reason == "mine has no patch"
    assert records["mm"].reason == "mine has no mm"
    assert records["softmax"].wait.compiles_sizes_in is False
    assert (
        "| softmax into log-softmax | +5 / -0 / 1 |" in (tmp_path / "results/report.md").read_text()
    )


@pytest.mark.thorough
def test_a_crash_is_an_outcome_and_a_bad_patch_a_failure(tmp_path):
    launch = "    kernel[(len(input),)]"
    # Only the checker fills an output with NaN, so this lets it compile.
    crash = f"    os.abort() if output.isnan().all() else None\n{launch}"
    patches = {
        "wrong_padding": diff(launch, crash),
        "misspelt_name": diff("cols < n)", "n > cols)"),
        "wrong_axis": diff("1", "2", "x = 1\n", "kernels/unused.py"),
        "log_softmax": diff("tl.exp", "tl.exp2"),
        "bias_gelu": diff("tl.exp", "tl.exp2"),
        "odd_tiles": "",
    }
    done, records = run(tmp_path, patches)
    assert done.returncode == 1
    assert "odd_tiles.patch is ignored" in done.stderr
    crashed = records["wrong_padding"].reaction
    assert (crashed.outcome, crashed.message.text) == (OUTCOMES[2], "its process crashed: Aborted")
    assert records["misspelt_name"].reaction.outcome == "harmless"
    for task, cause in {
        "wrong_axis": "it edits kernels/unused.py, which the plain kernel does not import",
        "log_softmax": "error is",
        "bias_gelu": "its patch needs a launch in kernels/mm.py",
    }.items():
        assert (records[task].status, cause in records[task].reason) == ("failed", True)
