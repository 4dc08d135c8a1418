"""`dslbench infer`: generation on one backend."""

import argparse
import dataclasses
import sys

from dslbench import devices, settings
from dslbench.results import Record


def infer(options: argparse.Namespace) -> Record:
    (backend,) = settings.choose_backends([options.backend])
    device = devices.choose(options.device)
    settings.default_budget()
    devices.prepare(device)

    # Importing transformers takes seconds, which a wrong call should not wait for.
    import modules
    from dslbench.llm.generation import Generator
    from dslbench.llm.models import is_random, load_model

    name = settings.default_model(device) if options.model is None else options.model
    dtype = options.dtype or settings.default_model_dtype(device)
    loaded = load_model(name, dtype, device, options.seed)
    generator = Generator(loaded, options.prompts, options.max_new_tokens, stop_at_end_of_text=True)
    coverage = modules.set_backend(loaded.model, backend)
    print(coverage, file=sys.stderr)

    warmups = options.num_warmup_iterations
    outcomes = [generator.run() for _ in range(warmups + options.num_profiling_iterations)]
    return generator.summary(outcomes[warmups:]) | {
        "model": name,
        "revision": loaded.revision,
        "random_weights": is_random(name),
        "dtype": dtype,
        "backend": backend,
        "coverage": dataclasses.asdict(coverage),
    }
