"""A language's own search, as far as it goes without a GPU."""

import contextlib

import pytest

import ops
from dslbench import cli
from dslbench.cli.run import requested
from dslbench.errors import UsageError
from dslbench.results.store import Results
from ops.shared import tuning
from tests.harness.reading import row, write_report
from tests.harness.samples import RUN, operator_record
from tests.support import DEVICE, DSLS, check, random


def planned(*call):
    return requested(cli.parse(["run", "--experiments", "search", "--quick", *call])).plan()


def test_only_the_own_variant_runs_inside_the_backends_search(monkeypatch):
    steered = []

    @contextlib.contextmanager
    def own_search(seconds):
        steered.append((tuning.steered(), seconds))
        yield

    monkeypatch.setattr(ops.package_of("triton"), "own_search", own_search, raising=False)
    assert [job.name for job in planned("--backends", "triton", "torch")] == [
        *("mm", "rms_norm", "scaled_dot_product_attention", "softmax")
    ]
    chosen = "--search-tiers", "plain", "--search-seconds", "45"
    (job,) = planned("--backends", "triton", "--ops", "silu", "swiglu", *chosen)
    shared, own = job.entries
    job.measure([shared])
    assert (shared.search, shared.status, steered) == ("shared", "ok", [])
    job.measure([own])
    assert (own.search, own.status, set(steered)) == ("own", "ok", {(True, 45)})
    assert (shared.limit_seconds, own.limit_seconds) == (None, 45)
    with pytest.raises(UsageError, match="needs one of add, "):
        planned("--backends", "triton", "--ops", "swiglu")


@pytest.mark.parametrize(
    ("call", "cause"),
    [("--backends triton torch", "has a search of its own"), ("--search-tiers x", "unknown tier")],
)
def test_a_wrong_call_is_refused(call, cause):
    with pytest.raises(UsageError, match=cause):
        planned(*call.split())


@pytest.mark.thorough
@pytest.mark.skipif("helion" not in DSLS, reason="needs the extra")
def test_helion_searches_inside_its_block_alone_and_once(monkeypatch):
    from helion.runtime.kernel import BoundKernel

    from ops.helion import own_search, runtime

    searches, efforts, timeouts = [], [], []

    def search(kernel, *_, **__):
        used = kernel.settings
        searches.append((used.force_autotune, used.fast_math))
        efforts.append((used.autotune_effort, used.autotune_budget_seconds))
        timeouts.append(used.autotune_compile_timeout)
        kernel.set_config(kernel.config_spec.default_config())

    monkeypatch.setattr(BoundKernel, "autotune", search)
    monkeypatch.setenv("HELION_AUTOTUNE_EFFORT", "quick")
    monkeypatch.setenv("HELION_AUTOTUNE_BUDGET_SECONDS", "1")
    runtime.make.cache_clear()  # Helion reads them as a kernel is made.
    if DEVICE == "cpu":
        with pytest.raises(NotImplementedError, match="needs a GPU"), own_search(None):
            pass
        monkeypatch.setattr("ops.helion.search.interpreting", lambda: False)
    backend, x = ops.get_backend("helion", "plain"), random(5, 40)
    with tuning.forced(tuning.likeliest):
        for _ in range(2):
            with own_search(140):
                check(backend, "softmax", x)
        check(backend, "softmax", random(6, 40))
    assert searches == [(True, True)]
    assert efforts == [("full", 140)]
    assert timeouts == [14]


@pytest.mark.parametrize(("limit", "shown"), [(None, "none"), (400, "400")])
def test_the_seconds_stand_beside_the_speed(limit, shown, tmp_path, text_only):
    results = Results([RUN])
    for search, microseconds, seconds in ("shared", 300, 2), ("own", 200, 412.3):
        fields = {"experiment": "search", "search": search, "first_call_seconds": seconds}
        fields["limit_seconds"] = limit if search == "own" else None
        results.add([operator_record("mm", "triton", "plain", microseconds, **fields)])
    latex = write_report(results, tmp_path)
    expected = ["300.0", "200.0", "1.50 [1.50, 1.50]", "412", shown]
    assert row(latex, "search", "Triton")[2:] == expected
    assert r"{\dslSearchSecondsTritonPlainMm}{412}" in (tmp_path / "numbers.tex").read_text()
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "On 1 kernel, Triton's own search gives 1.50\N{MULTIPLICATION SIGN} the speed" in report
    assert ("We limited its time" in report) == bool(limit)
