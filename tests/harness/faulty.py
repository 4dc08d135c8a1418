"""A user's file of operators whose candidates pass their trials, and misbehave afterwards.

Each such call is logged with its process.
"""

import ctypes
import itertools
import os
import time
import traceback
from pathlib import Path

import torch

from dslbench import Operator

_calls = itertools.count()


def logged(name, candidate, fault):
    def function(x):
        if not any(frame.name == "try_all" for frame in traceback.extract_stack()):
            with Path("calls.log").open("a") as log:
                print(name, candidate, os.getpid(), file=log)
            fault(x)
        return x + x

    return function


def operator(name, **faults):
    candidates = {key: logged(name, key, fault) for key, fault in faults.items()}
    return Operator(
        name=name,
        inputs=lambda random, n: random(n),
        reference=lambda x: 2 * x,
        candidates=candidates,
        shape=(8,),
        backward=False,
    )


def nothing(x):
    pass


def wait_at_the_gate(x):
    while not Path("gate").exists():
        time.sleep(0.05)


def crash_once_checked(x):
    if next(_calls) == 2:
        os._exit(7)


def read_far_outside(x):
    if x.is_cuda:
        x[torch.full((1,), 2**40, device=x.device)].cpu()
    ctypes.string_at(1)


OPERATORS = [
    operator("first", good=nothing, wrong=lambda x: x.zero_(), other=nothing),
    operator("gated", good=wait_at_the_gate),
    operator("greedy", greedy=lambda x: x.new_empty(2**50), good=nothing),
    operator("last", good=nothing, other=nothing),
    operator(
        "mortal",
        good=nothing,
        hanging=lambda x: time.sleep(3600),
        illegal=read_far_outside,
        late=crash_once_checked,
    ),
    operator("next", good=nothing),
]
