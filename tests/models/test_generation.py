import pytest

from dslbench.errors import UsageError
from dslbench.experiments.generation import PROMPTS
from dslbench.llm.generation import Generator
from dslbench.llm.models import LanguageModel, load_model
from tests.models.tiny import tiny
from tests.support import DEVICE


@pytest.fixture
def loaded():
    return load_model("random:tiny", "float32", DEVICE, seed=0)


def generate(loaded, stop=False, prompts=PROMPTS):
    return Generator(loaded, prompts, 6, stop_at_end_of_text=stop).run().continuations


def test_the_prompts_have_about_30_and_35_tokens(loaded):
    assert loaded.encode(PROMPTS)[1].sum(dim=1).tolist() == pytest.approx([30, 35], abs=3)


def test_random_weights_follow_the_seed(loaded):
    assert generate(loaded) == generate(load_model("random:tiny", "float32", DEVICE, seed=0))
    assert generate(loaded) != generate(load_model("random:tiny", "float32", DEVICE, seed=1))


def test_the_models_own_settings_neither_bend_nor_shorten_a_timed_run(loaded):
    greedy = generate(loaded)
    own = loaded.model.generation_config
    own.update(do_sample=True, eos_token_id=greedy[0][1], suppress_tokens=[greedy[1][0]])
    assert generate(loaded) == greedy
    assert loaded.model.generation_config is own


def test_infer_stops_at_end_of_text(loaded):
    (greedy,) = generate(loaded, prompts=["one two"])
    loaded.model.generation_config.eos_token_id = [greedy[2]]
    generator = Generator(loaded, ["one two"], 6, stop_at_end_of_text=True)
    outcome = generator.run()
    summary = generator.summary([outcome._replace(seconds=1), outcome._replace(seconds=2)])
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
