"""A backend with a compiler of its own joins the tuner, the limits and the harness."""

import pytest
import torch

import ops
from dslbench.experiments import load_results
from ops.shared import discovery, tuning
from ops.shared.machine import internals
from ops.shared.machine.toolchain import compile_only, kernels_used, toolchain_of
from ops.shared.tuning import cache
from ops.toolkit import DoesNotFitError, TritonToolchain
from tests.support import CUDA, DEVICE, dslbench

INIT = """
from ops.toolkit import Resources, Toolchain

class Own(Toolchain):
    name, sources = "own", ("*.py", "*.own")
    compiled, launched = [], []

    def version(self):
        return "1.2"

    def compile(self, call, device):
        self.compiled.append(call)
        return "kernel"

    def resources(self, kernel, call):
        return Resources(kernel, 4, 32, 0, call * 1024)

    def launch(self, kernel, call, device):
        self.launched.append(call)

TOOLCHAIN = Own()
"""
SILU = """
from ops.toolkit import Space, autotune
from .. import TOOLCHAIN

def kernel(): pass

CANDIDATES = [{"KIB": 300}, {"KIB": 150}, {"KIB": 50}]

@autotune(Space(lambda *_: {}, lambda *_: CANDIDATES, {}))
def launch(input, output, KIB):
    TOOLCHAIN.run(KIB, input.device)
"""


@pytest.fixture(autouse=True)
def _small_blocks():
    """Let the tuner choose."""


@pytest.fixture
def folder(tmp_path, request):
    home = tmp_path / f"own{abs(hash(request.node.name))}"  # Python imports a name only once.
    (home / "kernels").mkdir(parents=True)
    (home / "__init__.py").write_text(INIT)
    (home / "kernels/silu.py").write_text(SILU)
    return home


@pytest.fixture
def own(folder, monkeypatch):
    """Its `silu` and its toolchain."""
    monkeypatch.setattr(discovery, "_added", {})
    name = ops.add_backend(folder)
    return ops.get_backend(name).silu, ops.package_of(name).TOOLCHAIN


def test_a_backend_that_names_no_toolchain_has_tritons():
    assert type(toolchain_of(ops.package_of("triton").__name__)) is TritonToolchain


def test_a_candidate_that_does_not_fit_gives_way(own):
    silu, toolchain = own
    with kernels_used(launching=False) as kernels:
        silu(torch.ones(3))
    assert [read().shared_bytes for read in kernels] == [150 * 1024]
    assert not toolchain.launched
    with pytest.raises(DoesNotFitError, match="shared memory of 307200, with a limit of 232448"):
        toolchain.run(300, torch.device("cpu"))


def test_a_search_compiles_its_candidates_before_it_launches_any(own):
    silu, toolchain = own
    with compile_only():
        for _ in tuning.each_candidate():
            silu(torch.ones(3))
    assert (sorted(toolchain.compiled), toolchain.launched) == ([50, 150, 300], [])


def test_the_cpu_is_refused_with_the_reason(own, monkeypatch):
    monkeypatch.setattr(internals, "interpreting", lambda: True)
    with pytest.raises(NotImplementedError, match="needs a GPU"):
        own[0](torch.ones(3))
    monkeypatch.setattr(internals, "interpreting", lambda: False)
    with pytest.raises(ValueError, match=r"input is on cpu, but kernels run on a CUDA device$"):
        own[0](torch.ones(3))


def test_a_winner_ends_with_its_toolchains_version_and_sources(own, folder, monkeypatch):
    def place():
        cache._source_digest.cache_clear()
        return cache.Entry(
            cache.Bucket(f"ops.added_{folder.name}.kernels.silu", {}, []), [], 8
        ).path

    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A GPU")
    first = place()
    (folder / "notes.txt").write_text("no source")
    assert place() == first
    (folder / "kernels/silu.own").write_text("source")
    second = place()
    monkeypatch.setattr(own[1], "version", lambda: "1.3")
    assert len({first, second, place()}) == 3


@pytest.mark.thorough
def test_without_a_gpu_it_is_counted_and_compiled_but_never_failed(folder, tmp_path):
    call = f"run --device cpu --add-backend {folder} --backends {folder.name} torch --ops silu"
    call += " --directions forward --experiments code compile ops sweep generate"
    done = dslbench(*call.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = load_results(tmp_path / "results")
    records = [record for record in results.records.values() if record.backend == folder.name]
    assert {(record.experiment, record.status, record.reason) for record in records} == {
        *((name, "ok", "") for name in ("code", "compile")),
        *((name, "unsupported", "needs a GPU") for name in ("ops", "sweep", "generate")),
    }
    assert results.environment.facts()["own"] == "1.2"
    without = results.environment.but(toolchains={})
    assert not without.differences(results.environment)
    assert without.but(toolchains={"own": "1.1"}).differences(results.environment)


@pytest.mark.skipif(not CUDA, reason="needs NVRTC")
def test_every_available_backend_can_run_here():
    assert ("cuda" in ops.available_backends()) == (DEVICE == "cuda")


def test_a_plug_in_keeps_a_name_that_a_later_backend_of_ours_took(folder, monkeypatch):
    monkeypatch.setattr(discovery, "_added", {})
    assert discovery.is_ours("cuda")
    assert ops.add_backend(folder.rename(folder.with_name("cuda"))) == "cuda"
    assert list(ops.get_backend("cuda").operators) == ["silu"]
    assert not discovery.is_ours("cuda")
