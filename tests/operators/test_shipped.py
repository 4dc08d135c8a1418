"""The winners that come with each backend still fit the kernels and their tables."""

import gc

import pytest
import torch

import ops
from dslbench.cases.catalog import all_cases
from ops.shared import tuning
from ops.shared.machine import internals
from ops.shared.tuning import shipped
from ops.toolkit import Toolchain
from tests.support import LANGUAGES, ROOT

pytestmark = [
    pytest.mark.parametrize("name", LANGUAGES),
    pytest.mark.every_case,
    pytest.mark.no_launch,
]


def test_every_winner_is_a_candidate_of_its_kernel(name):
    winners = shipped.read(ROOT / "ops" / name / "winners/H100.jsonl")
    assert len(winners) > 10
    ops.get_backend(name)
    gc.unfreeze()  # Or those that were made during collection would not be listed.
    tuners = [one for one in gc.get_objects() if type(one) is tuning.Tuner]  # Some are in closures.
    gc.freeze()
    for winner in winners:
        kernel, sizes = winner.bucket.kernel, winner.bucket.sizes
        dtype = torch.float32 if winner.bucket.kinds[0].startswith("4 bytes") else torch.float16
        candidates = [
            tuner.space.fit(config, sizes)
            for tuner in tuners
            if tuner.launch.__module__ == kernel
            for config in tuner.space.candidates(sizes, dtype)[: tuning.DEFAULT_BUDGET]
        ]
        assert winner.config in candidates, winner


@pytest.mark.parametrize("tier", ops.TIERS)
def test_an_h100_searches_for_no_core_task(name, tier, monkeypatch):
    origins = {}

    def choose_only(tuner, *arguments):
        with tuning.recorded() as choices:
            tuning.Tuner(tuner.launch, tuner.space)._best(arguments)
        origins[tuner.launch.__module__] = choices[0].origin

    backend = ops.get_backend(name, tier)
    monkeypatch.setattr(tuning.Tuner, "__call__", choose_only)
    monkeypatch.setattr(Toolchain, "run", lambda *_: None)  # For a launch that needs no tuner.
    monkeypatch.setattr(internals, "interpreting", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA H100 NVL")
    monkeypatch.setattr("ops.shared.tuning.cache.Entry.load", lambda self: None)
    token = internals.compiling.set(True)  # It admits CPU tensors, of which no page is touched.
    try:
        for case in filter(lambda case: case.core, all_cases().values()):

            def make(*size, case=case):
                maker = torch.empty if len(size) > 1 else torch.ones
                return maker(size, dtype=getattr(torch, case.dtype))

            backend.operators[case.operator](*case.arguments(make, *case.full))
    finally:
        internals.compiling.reset(token)
    assert len(origins) >= 8  # Triton's three tuned products are one kernel.
    assert set(origins.values()) == {"shipped"}
