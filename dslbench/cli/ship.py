"""Tune every kernel over the sizes that users meet, and write the winners into its backend.

Run `python -m dslbench.shipping NAME BACKEND...` on a GPU whose name holds NAME.
"""

import argparse
import contextlib
import os

import torch
from tqdm import tqdm

import ops
from dslbench.experiments import all_experiments
from dslbench.measure import backends
from ops.shared import tuning
from ops.shared.tuning import shipped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as H100")
    parser.add_argument("backends", nargs="+", choices=backends.dsls(ops.installed_backends()))
    options = parser.parse_args()
    if not torch.cuda.is_available() or options.name not in torch.cuda.get_device_name():
        parser.error(f"this machine has no GPU whose name holds {options.name!r}")
    os.environ[tuning.RETUNE_VARIABLE] = "1"
    halves = [experiment.run for experiment in all_experiments().values()]
    listings = [half.calls_to_tune for half in halves if hasattr(half, "calls_to_tune")]
    calls = (call for name in options.backends for listed in listings for call in listed(name))
    with tuning.recorded() as choices:
        for call in tqdm(calls):
            with contextlib.suppress(NotImplementedError):
                call()
    shipped.write(options.name, choices)
