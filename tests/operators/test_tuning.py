"""The tuner and its cache, on a pretended GPU whose kernels take the time that they are told to."""

import dataclasses
import json
import sys
import types

import pytest
import torch
from triton.runtime.errors import OutOfResources

import ops
from ops.shared import spaces, tuning
from ops.shared.machine import internals
from ops.shared.tuning import cache, shipped, timer
from tests.support import ATTENTION, LANGUAGES, check, random


@pytest.fixture(autouse=True)
def _small_blocks():
    """Let the tuner choose."""


class Pretence:
    """A launch whose time is its block's distance from 64."""

    largest = 512

    def __init__(self):
        self.launched, self.timed, self.gpu, self.capturing = [], set(), "GPU A", False

    def tuner(self, blocks=(1024, 16, 64, 256)):
        def launch(input, BLOCK_X):
            if self.largest < BLOCK_X and not internals.compiling.get():
                raise OutOfResources(BLOCK_X, self.largest, "shared memory")
            self.launched.append(BLOCK_X)

        configs = [{"BLOCK_X": block} for block in blocks]
        space = tuning.Space(lambda input: {"N": len(input)}, lambda *_: configs, configs[0])
        return tuning.autotune(space)(launch)

    def choice(self, size=100, **options):
        """What a fresh process would choose."""
        with tuning.recorded() as choices:
            self.tuner(**options)(torch.empty(size))
        assert choices[0].config == {"BLOCK_X": self.launched[-1]}
        return choices[0]

    def device_times(self, call, samples):
        call()
        self.timed.add(self.launched[-1])
        return [abs(self.launched[-1] - 64)] * samples


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = Pretence()
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(internals, "interpreting", lambda: False)
    monkeypatch.setattr(timer, "device_times", gpu.device_times)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: gpu.gpu)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: gpu.capturing)
    return gpu


def test_the_fastest_that_fits_wins_and_is_kept(gpu):
    first, second = gpu.choice(), gpu.choice()
    assert (first.config, first.candidates_tried, first.origin) == ({"BLOCK_X": 64}, 3, "search")
    assert (second.config, second.candidates_tried, second.origin) == (first.config, 3, "cache")


def test_sizes_share_a_bucket_up_to_the_next_power_of_two(gpu):
    assert [gpu.choice(size).origin for size in (65, 128, 129)] == ["search", "cache", "search"]


def test_another_gpu_or_source_searches_again(gpu, monkeypatch):
    gpu.choice()
    gpu.gpu = "GPU B"
    assert gpu.choice().origin == "search"
    monkeypatch.setattr(cache, "_source_digest", lambda module: "edited")
    assert gpu.choice().origin == "search"


def test_the_budget_limits_the_candidates(gpu, monkeypatch):
    blocks = range(12, 0, -1)
    assert gpu.choice(blocks=blocks).candidates_tried == len(gpu.timed) == 8
    monkeypatch.setenv(tuning.BUDGET_VARIABLE, "10")
    assert gpu.choice(blocks=blocks).candidates_tried == len(gpu.timed) == 10
    monkeypatch.setenv(tuning.BUDGET_VARIABLE, "none")
    with pytest.raises(ValueError, match=tuning.BUDGET_VARIABLE):
        gpu.choice()


def test_only_candidates_that_fit_count_towards_the_budget(gpu, monkeypatch):
    monkeypatch.setenv(tuning.BUDGET_VARIABLE, "2")
    blocks = 4096, 2048, 16, 1024, 32, 64
    found = [gpu.choice(blocks=blocks) for _ in range(2)]
    assert [(one.config["BLOCK_X"], one.origin) for one in found] == [(32, "search"), (32, "cache")]
    assert gpu.timed == {16, 32}


def test_a_forced_candidate_that_does_not_fit_gives_way(gpu):
    with tuning.forced(tuning.likeliest):
        gpu.tuner()(torch.empty(100))
    assert (gpu.launched, gpu.timed) == ([16], set())


def test_a_tuned_path_that_nothing_fits_leaves_the_call_to_the_plain_kernel(monkeypatch):
    def too_large(*arguments, **config):
        raise OutOfResources(2**20, 2**16, "shared memory")

    triton = ops.get_backend("triton")
    monkeypatch.setattr("ops.triton.tuned.mm.multiply_thin.launch", too_large)
    with pytest.warns(RuntimeWarning, match="gives way to the plain kernel.*limit of 65536"):
        check(triton, "mm", random(3, 20), random(20, 7))


@pytest.mark.parametrize("damage", ["", "[]", '{"schema_version": 1, "trials": [[{}, 0]]}'])
def test_a_damaged_cache_costs_one_search(gpu, tmp_path, damage):
    gpu.choice()
    (file,) = tmp_path.rglob("*.json")
    file.write_text(damage)
    assert [gpu.choice().origin for _ in range(2)] == ["search", "cache"]


def test_a_cache_of_format_1_opens(gpu, tmp_path):
    gpu.choice()
    (file,) = tmp_path.rglob("*.json")
    trials = [[{"BLOCK_X": 16}, 2e-6], [{"BLOCK_X": 256}, 1e-6]]
    file.write_text(json.dumps({"schema_version": 1, "trials": trials, "search_seconds": 1.5}))
    assert dataclasses.astuple(gpu.choice())[1:] == ({"BLOCK_X": 256}, 2, 1.5, "cache")


@pytest.fixture
def shipping(gpu, monkeypatch, tmp_path):
    """Ships 16 for sizes up to 128, and 256 for those up to 1024. A search would find 64."""
    monkeypatch.setattr(shipped, "folder_of", lambda kernel: tmp_path)
    found = (
        dataclasses.replace(gpu.choice(size), config={"BLOCK_X": block})
        for size, block in ((128, 16), (1024, 256))
    )
    shipped.write("U B", found)
    gpu.gpu = "GPU B with more memory"
    gpu.timed.clear()
    yield gpu
    shipped._load.cache_clear()


def test_the_nearest_shipped_winner_spares_the_search(shipping):
    choices = [shipping.choice(size) for size in (8, 128, 256, 512, 2**14)]
    assert [choice.config["BLOCK_X"] for choice in choices] == [16, 16, 16, 256, 256]
    assert {choice.origin for choice in choices} == {"shipped"}
    assert not shipping.timed


def test_a_shipped_block_that_shrank_to_its_size_grows_back(shipping):
    def choice(size):
        space = tuning.Space(lambda input: {"N": size}, lambda *_: [{"BLOCK_N": 4096}], {})
        with tuning.recorded() as choices:
            tuning.autotune(space)(lambda input, BLOCK_N: shipping.launched.append(0))(random(1))
        return choices[0]

    shipped.write("GPU", [choice(32)])
    shipped._load.cache_clear()
    assert (choice(128).origin, choice(128).config) == ("shipped", {"BLOCK_N": 128})


def test_what_no_shipped_winner_serves_is_searched(shipping, monkeypatch):
    assert shipping.choice(2**16).origin == "search"
    assert shipping.choice(128, blocks=(32, 64)).origin == "search"
    monkeypatch.setenv(tuning.BUDGET_VARIABLE, "9")
    assert shipping.choice(128).origin == "search"
    monkeypatch.delenv(tuning.BUDGET_VARIABLE)
    shipping.gpu = "GPU C"
    assert shipping.choice(128).origin == "search"


def test_retuning_searches_again_and_its_winner_is_kept(shipping, monkeypatch):
    monkeypatch.setenv(tuning.RETUNE_VARIABLE, "1")
    assert [shipping.choice().origin for _ in range(2)] == ["search"] * 2
    monkeypatch.delenv(tuning.RETUNE_VARIABLE)
    kept = shipping.choice()
    assert (kept.origin, kept.config) == ("cache", {"BLOCK_X": 64})
    monkeypatch.setenv(tuning.RETUNE_VARIABLE, "yes")
    with pytest.raises(ValueError, match=tuning.RETUNE_VARIABLE):
        shipping.choice()


def test_an_unwritable_cache_only_warns(gpu, tmp_path):
    (tmp_path / "tuning").touch()
    with pytest.warns(UserWarning, match=cache.FOLDER_VARIABLE):
        assert gpu.choice().config == {"BLOCK_X": 64}


def test_nothing_is_timed_in_a_graph_capture(gpu):
    gpu.capturing = True
    gpu.tuner()(torch.empty(100))
    assert (gpu.launched[-1], gpu.timed) == (16, set())


def test_a_winner_that_does_not_fit_a_later_input_gives_way(gpu):
    gpu.choice()
    gpu.largest = 32
    gpu.tuner()(torch.empty(128))
    assert gpu.launched[-1] == 16


def test_it_says_so_when_nothing_fits(gpu):
    with pytest.raises(RuntimeError, match="fits this GPU"):
        gpu.choice(blocks=[1024])


def test_decoding_never_retunes_attention():
    query = torch.empty(2, 8, 1, 4, 128)
    caches = (torch.empty(2, 8, keys, 128) for keys in (30, 3000))
    short, long = (spaces.ATTENTION.sizes(query, cache, cache) for cache in caches)
    assert short == long


@pytest.mark.gpu
@pytest.mark.parametrize("name", LANGUAGES)
def test_a_real_search_leaves_a_right_result(name, monkeypatch):
    monkeypatch.setenv(tuning.RETUNE_VARIABLE, "1")
    inputs = [random(2, 4, 1, 64), random(2, 4, 40, 64), random(2, 4, 40, 64)]
    with tuning.recorded() as choices:
        first = check(ops.get_backend(name), ATTENTION, *inputs)
        assert torch.equal(first, check(ops.get_backend(name), ATTENTION, *inputs))
    assert choices[0] is choices[1]
    assert choices[0].candidates_tried > 1


def test_winners_are_shipped_in_their_own_backend(tmp_path, monkeypatch):
    kernels = {"one": tmp_path / "one/kernels/mm.py", "two": tmp_path / "two/tuned/mm.py"}
    for name, file in kernels.items():
        file.parent.mkdir(parents=True)
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(__file__=str(file)))
    buckets = [cache.Bucket(name, {"N": 8}, []) for name in kernels]
    choices = [cache.Choice(bucket, {"BLOCK_N": 8}, 1, 0, "shipped") for bucket in buckets]
    shipped.write("GPU", choices)
    for name, choice in zip(kernels, choices, strict=True):
        assert shipped.read(tmp_path / name / "winners/GPU.jsonl") == [choice]
        assert shipped.near(choice.bucket, "A GPU") == [choice]


def test_a_strict_choice_that_does_not_fit_is_not_replaced():
    pretence, input = Pretence(), torch.empty(4096)
    tuner = pretence.tuner()
    with tuning.forced(tuning.likeliest, strict=True), pytest.raises(OutOfResources):
        tuner(input)
    assert pretence.launched == []
    with tuning.forced(tuning.likeliest):
        tuner(input)
    assert pretence.launched == [16]
