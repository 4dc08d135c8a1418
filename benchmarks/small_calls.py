"""The host's time for a small call, in each DSL and in PyTorch's own functions. It needs a GPU."""

import functools
import statistics
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

import ops
from dslbench.measure import backends, timer
from ops.shared.tuning.timer import take_turns

ROUNDS, WARM_UP = 40, 5
# The `torch` backend would add the shared argument checks to these.
PYTORCH = SimpleNamespace(
    add=torch.add,
    rms_norm=lambda input, weight: F.rms_norm(input, weight.shape, weight),
    linear=F.linear,
    mm=torch.mm,
    scaled_dot_product_attention=F.scaled_dot_product_attention,
)


def calls() -> dict[str, Callable[[Any], Tensor]]:
    random = functools.partial(torch.randn, device="cuda", dtype=torch.bfloat16)
    few, many, gain, weight = random(2, 1024), random(512, 1024), random(1024), random(1024, 1024)
    heads = random(1, 32, 1, 64), random(1, 8, 140, 64), random(1, 8, 140, 64)
    return {
        "`add`": lambda on: on.add(few, few),
        "`rms_norm`": lambda on: on.rms_norm(few, gain),
        "`linear`, 2 rows": lambda on: on.linear(few, weight),
        "`mm`, 512 rows": lambda on: on.mm(many, weight),
        "attention, 1 query": lambda on: on.scaled_dot_product_attention(*heads, enable_gqa=True),
    }


def microseconds(call: Callable[[Any], Tensor]) -> dict[str, float]:
    dsls = map(ops.get_backend, backends.dsls(ops.available_backends()))
    entrants = {dsl.label: functools.partial(call, dsl) for dsl in dsls}
    entrants["PyTorch"] = functools.partial(call, PYTORCH)
    rounds = take_turns(entrants, lambda one: timer.on_the_host(one, list)[0], WARM_UP + ROUNDS)
    for one in entrants.values():
        torch.testing.assert_close(one(), call(PYTORCH), rtol=0.02, atol=0.02)
    return {name: 1e6 * statistics.median(own[WARM_UP:]) for name, own in rounds.items()}


if __name__ == "__main__":
    figures = pd.DataFrame({name: microseconds(call) for name, call in calls().items()})
    print(figures.T.round(1).to_string())
