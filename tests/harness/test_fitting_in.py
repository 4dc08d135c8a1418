"""A run on a device with little memory, and a reference that fails."""

import pytest

from dslbench import cli
from dslbench.experiments import load_results
from dslbench.experiments.generate.models import skeleton
from dslbench.run import runner
from dslbench.run.pool import Outcome
from tests.harness.samples import RUN
from tests.support import dslbench

GIB = 2**30


@pytest.fixture
def run_with(on_a_gpu, monkeypatch, tmp_path, text_only):
    """Return the exit status and the records. A job that starts gives each backend `statuses`."""

    def run_with(memory, call, gpu=None, **statuses):
        class Pool:
            def describe(self):
                return RUN.environment.but(memory_bytes=memory, gpu=gpu)

            def run(self, jobs, run, progress):
                for job in jobs:
                    given = [statuses.get(one.backend, "unsupported") for one in job.entries]
                    records = [e.but(status=s) for e, s in zip(job.entries, given, strict=True)]
                    yield job, Outcome(records, [])

            def close(self):
                pass

        monkeypatch.setattr(runner, "_pool", lambda *_: Pool())
        status = cli.main(["run", "--output-dir", str(tmp_path), *call.split()])
        return status, list(load_results(tmp_path).records.values())

    return run_with


def test_of_the_defaults_only_the_widest_training_needs_more_than_24_gb(run_with):
    status, records = run_with(24 * 10**9, "--backends ninetoothed triton helion torch")
    skipped = [record for record in records if record.status == "skipped"]
    assert (status, {(one.experiment, one.d_model) for one in skipped}) == (0, {("train", 2048)})


@pytest.mark.parametrize(
    ("memory", "flags", "model"),
    [
        (22, "", "random:llama-8b"),
        (16, "", "random:llama-1b"),
        (22, "--dtype float32", "random:llama-1b"),
    ],
)
def test_the_default_model_steps_down(memory, flags, model, run_with):
    _, records = run_with(memory * GIB, f"--experiments generate --backends torch {flags}")
    assert {(record.model, record.status) for record in records} == {(model, "unsupported")}


def test_the_1b_model_has_llama_3_2s_size():
    assert skeleton("random:llama-1b").num_parameters() == 1_235_814_400


@pytest.mark.parametrize(
    ("call", "status", "word"),
    [
        ("moe", 0, "skipped"),
        ("moe --moe-shapes llama4 --moe-tokens 128", 0, "skipped"),
        ("moe --moe-shapes 5120x8192x16x2", 1, "out of memory"),
        ("generate --model random:llama-8b", 1, "out of memory"),
    ],
)
def test_only_a_size_that_the_user_chose_fails_for_want_of_room(
    call, status, word, run_with, tmp_path
):
    found, records = run_with(12 * GIB, f"--backends torch --experiments {call}")
    assert (found, {record.status for record in records} - {"unsupported"}) == (status, {word})
    assert "GiB, and the device has 12.0" in (tmp_path / "report.md").read_text()


def test_a_default_size_at_which_all_run_out_of_memory_is_skipped(run_with):
    call = "--experiments ops --ops mm --backends torch"
    status, records = run_with(80 * GIB, call, torch="out of memory")
    assert (status, {record.status for record in records}) == (0, {"skipped"})


def test_a_run_starts_by_naming_a_doubtful_gpu(run_with, capsys):
    run_with(80 * GIB, "--experiments ops --ops mm --backends torch", gpu={"capability": [7, 0]})
    assert "warning: This GPU has capability 7.0" in capsys.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize("command", ["run --experiments ops", "check"])
def test_a_fault_of_the_reference_is_no_backends(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dslbench import Operator\n"
        "def reference(x):\n"
        "    assert x.itemsize == 2, 'only 16 bits'\n"
        "    return 2 * x\n"
        "TWICE = Operator(name='twice', inputs=lambda random, n: random(n), reference=reference,\n"
        "    candidates={'sum': lambda x: x + x}, shape=(8,), backward=False)"
    )
    result = dslbench(*command.split(), "--add-operator", "mine.py", cwd=tmp_path)
    said = result.stdout + result.stderr
    assert (result.returncode, "failed: " in said) == (1, False), said
    assert "no reference: " in said
    assert "only 16 bits" in said


@pytest.mark.thorough
def test_check_says_so_when_nothing_ran(tmp_path):
    call = "check --device cpu --backends mine --add-backend mine.py --ops silu"
    (tmp_path / "mine.py").write_text("def silu(input):\n    raise NotImplementedError('never')")
    result = dslbench(*call.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()[-1][:19]) == (1, "Nothing was checked")
