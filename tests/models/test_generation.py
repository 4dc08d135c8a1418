from unittest.mock import Mock

import pytest
import torch

import ops
from dslbench.errors import UsageError
from dslbench.experiments.generate import LOOPS
from dslbench.experiments.generate.generator import Generator
from dslbench.experiments.generate.loops import choose_loop
from dslbench.experiments.generate.models import LanguageModel, blank_record, load_model
from dslbench.experiments.generate.run import PROMPTS, _check
from modules.decoding.footprint import footprint
from tests.models.tiny import tiny
from tests.support import DEVICE

every_loop = pytest.mark.parametrize("loop", LOOPS)


@pytest.fixture
def loaded():
    return load_model("random:tiny", "float32", DEVICE, seed=0)


def run(generator, loop):
    return generator.run(generator.start(loop, "torch"))


def summarized(generator, *outcomes):
    record = blank_record("random:tiny", "float32", DEVICE, 6)
    generator.summarize(outcomes, record)
    return record.stored()


def generate(loaded, loop="decoder", prompts=PROMPTS):
    return run(Generator(loaded, prompts, 6, stop_at_end_of_text=False), loop).continuations


def test_both_loops_give_the_same_tokens(loaded):
    assert generate(loaded, "decoder") == generate(loaded, "transformers")


def test_the_decode_loop_is_the_default_where_it_can_run(loaded, capsys):
    assert choose_loop(loaded.model, None) == "decoder"
    assert choose_loop(loaded.model, "transformers") == "transformers"
    assert not capsys.readouterr().err
    assert choose_loop(tiny("gpt2"), None) == "transformers"
    assert "it is a GPT2LMHeadModel" in capsys.readouterr().err
    with pytest.raises(UsageError, match="--loop decoder cannot run this model"):
        choose_loop(tiny("gpt2"), "decoder")


def test_the_bytes_of_a_step():
    model = tiny("qwen2")  # Tied, with 2 key heads of 8. The second of 2 layers has a window of 3.
    weights = 4 * model.num_parameters()
    # In the 2 steps after the prefill, the rows see 6 and 7 keys, and 2 and 3.
    keys = (6 + 7 + 2 + 3) + (3 + 3 + 2 + 3)
    assert footprint(model, [5, 1], new_tokens=3) == {
        "weight_bytes": weights,
        "cache_bytes": 2 * 2 * 8 * 128,
        "step_bytes": weights + keys * 128 // 2,
    }
    untied = footprint(tiny("llama"), [1], new_tokens=2)
    assert untied["step_bytes"] == untied["weight_bytes"] - 4 * 64 * 32 + 2 * 128
    assert footprint(tiny("gpt2"), [1], new_tokens=2) == {}


@pytest.mark.gpu
def test_the_phases_add_up(loaded):
    generator = Generator(loaded, PROMPTS, 6, stop_at_end_of_text=False)
    outcome = run(generator, "decoder")
    summary = summarized(generator, outcome._replace(seconds=3, prefill_seconds=1))
    assert (summary["num_tokens_per_second"], summary["steps_per_second"]) == (2, 2.5)
    assert summary["bytes_per_second"] == 2.5 * summary["step_bytes"]
    assert summary["peak_bytes"] > summary["weight_bytes"] + summary["cache_bytes"]


def test_the_prompts_have_about_30_and_35_tokens(loaded):
    assert loaded.encode(PROMPTS)[1].sum(dim=1).tolist() == pytest.approx([30, 35], abs=3)


def test_random_weights_follow_the_seed(loaded):
    assert generate(loaded) == generate(load_model("random:tiny", "float32", DEVICE, seed=0))
    assert generate(loaded) != generate(load_model("random:tiny", "float32", DEVICE, seed=1))


@every_loop
def test_the_models_own_settings_neither_bend_nor_shorten_a_timed_run(loaded, loop):
    greedy = generate(loaded)
    own = loaded.model.generation_config
    own.update(do_sample=True, eos_token_id=greedy[0][1], suppress_tokens=[greedy[1][0]])
    assert generate(loaded, loop) == greedy
    assert loaded.model.generation_config is own


@every_loop
def test_infer_stops_at_end_of_text(loaded, loop):
    (greedy,) = generate(loaded, prompts=["one two"])
    loaded.model.generation_config.eos_token_id = [greedy[2]]
    generator = Generator(loaded, ["one two"], 6, stop_at_end_of_text=True)
    outcome = run(generator, loop)
    summary = summarized(generator, outcome._replace(seconds=1), outcome._replace(seconds=2))
    assert summary["strings"] == [f"one two <{greedy[0]}> <{greedy[1]}>"]
    assert (summary["num_input_tokens"], summary["num_output_tokens"]) == (2, 3)
    assert (summary["average_time"], summary["num_tokens_per_second"]) == (1.5, 2)


def test_an_empty_prompt_is_refused(loaded):
    with pytest.raises(UsageError, match="prompt 2 is empty"):
        generate(loaded, prompts=["one", " "])


def test_learned_positions_cannot_be_outrun(loaded):
    gpt2 = LanguageModel(tiny("gpt2"), loaded.tokenizer, None)
    with pytest.raises(UsageError, match="need 66 positions, of 64"):
        Generator(gpt2, ["one two"], 64, stop_at_end_of_text=False)


@pytest.mark.gpu
def test_the_share_of_the_device_time_grows_with_what_a_backend_has(loaded, monkeypatch):
    def share(*names):
        operators = {name: pytorch.operators[name] for name in names}
        monkeypatch.setattr(ops, "get_backend", lambda name: ops.Backend(name, "", "", operators))
        return Generator(loaded, PROMPTS, 4, stop_at_end_of_text=False).share_on("some")

    pytorch = ops.get_backend("torch")
    assert 0 == share() < share("linear") < share(*pytorch.operators) < 1


def test_a_model_that_pytorch_cannot_compile_is_no_failure(loaded, monkeypatch):
    def failing(graph, inputs):
        raise ValueError("no such view")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile(function, backend=failing))
    generator = Generator(loaded, PROMPTS, 2, stop_at_end_of_text=False)
    monkeypatch.setattr(generator, "warm_up", lambda loop, _: generator.run(loop))
    record = blank_record("random:tiny", "float32", DEVICE, 2)
    with pytest.raises(NotImplementedError, match=r"torch\.compile fails here"):
        _check(generator, None, record.but(backend="torch-compiled", loop="decoder"))


@pytest.mark.parametrize(("loop", "longest"), [("transformers", 128), ("decoder", 2)])
def test_only_a_loop_whose_shapes_grow_has_a_long_warm_up(loop, longest, loaded, monkeypatch):
    generator, lengths = Generator(loaded, PROMPTS, 2, stop_at_end_of_text=False), []
    monkeypatch.setattr(generator, "warm_up", lambda _, tokens: lengths.append(tokens))
    record = blank_record("random:tiny", "float32", DEVICE, 2).but(backend="torch", loop=loop)
    _check(generator, Mock(), record)
    assert max(lengths) == longest
