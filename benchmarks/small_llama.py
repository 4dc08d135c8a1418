"""A 1B Llama by the wall clock, swapped into transformers and in the decode loop, on a GPU."""

import statistics
import sys
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import torch

import modules
import ops
from dslbench.experiments.generate import DECODER, TRANSFORMERS
from dslbench.experiments.generate.generator import Generator
from dslbench.experiments.generate.logits import MOST_CACHED_STEPS, LogitCheck
from dslbench.experiments.generate.models import LanguageModel, load_model
from dslbench.experiments.generate.run import PROMPTS
from dslbench.measure import timer
from dslbench.results.names import COMPILED, STOCK
from ops.shared.tuning.timer import take_turns

ROUNDS = 3


def in_turns(names: Sequence[str], measure: Callable[[str], float]) -> dict[str, float]:
    rounds = take_turns({name: name for name in names}, measure, ROUNDS)
    return {name: statistics.median(own) for name, own in rounds.items()}


def generation(
    loaded: LanguageModel, kind: str, prompts: Sequence[str], length: int
) -> Callable[[str], tuple[float, float]]:
    """The seconds of a backend's whole run and of its prefill, once its logits have passed."""
    generator = Generator(loaded, prompts, length, stop_at_end_of_text=False)
    modules.restore(loaded.model)
    check = LogitCheck(loaded.model, *loaded.encode(prompts), cached_steps=MOST_CACHED_STEPS)

    def seconds(name: str) -> tuple[float, float]:
        (loop := generator.start(kind, name)).check(check)
        generator.warm_up(loop, length)
        outcome = generator.run(loop)
        return outcome.seconds, outcome.prefill_seconds

    return seconds


def training(model: Any, batch: int, length: int) -> Callable[[str], float]:
    """The seconds of a forward and a backward pass, whose gradients must be the stock model's."""
    ids = torch.randint(model.config.vocab_size, (batch, length), device="cuda")
    first = model.get_decoder().layers[0].self_attn.v_proj.weight

    def step() -> None:
        model.zero_grad()
        model(ids, labels=ids, use_cache=False).loss.backward()

    modules.restore(model.train())
    step()
    expected = first.grad.float()

    def seconds(name: str) -> float:
        modules.restore(model)
        if name != STOCK:
            modules.set_backend(model, name)
        taken = timer.wall_seconds(step, "cuda", step, step)
        if not (error := (first.grad - expected).norm() / expected.norm()) < 0.1:
            raise ArithmeticError(f"{name}'s gradient is wrong by {error:.2g}")
        return taken

    return seconds


def main(dsls: Sequence[str]) -> None:
    loaded = load_model("random:llama-1b", "bfloat16", "cuda", seed=0)
    swapped = generation(loaded, TRANSFORMERS, PROMPTS, 24)
    figures = {"model.generate, ms": in_turns([*dsls, STOCK], lambda one: 1e3 * swapped(one)[0])}

    decoding = generation(loaded, DECODER, PROMPTS[:1], 128)

    def steps_per_second(name: str) -> float:
        whole, prefill = decoding(name)
        return 127 / (whole - prefill)

    figures["decode loop, steps/s"] = in_turns([*dsls, ops.BASELINE, COMPILED], steps_per_second)

    step = training(loaded.model, 4, 2048)
    figures["training step, ms"] = in_turns([*dsls, STOCK], lambda one: 1e3 * step(one))
    print(pd.DataFrame(figures).T.round(1).to_string(na_rep="-"))


if __name__ == "__main__":
    main(sys.argv[1:] or ["ninetoothed", "triton"])
