"""`dslbench infer`: generation on one backend."""

import argparse
import dataclasses
import os
import sys

from dslbench import devices, outside, settings
from dslbench.errors import UsageError
from dslbench.experiments import lacking
from dslbench.results import DECODER, TRANSFORMERS, Record
from ops.shared import tuning


def infer(options: argparse.Namespace) -> Record:
    device = devices.choose(options.device)
    settings.default_budget()
    os.environ[tuning.RETUNE_VARIABLE] = str(int(settings.choose_retune(options.retune)))
    devices.prepare(device)
    outside.bring(options.add_backend, [])
    (backend,), _ = settings.choose_backends([options.backend])

    # Importing transformers takes seconds, which a wrong call should not wait for.
    from dslbench import timing
    from dslbench.llm.generation import Generator
    from dslbench.llm.loops import choose_loop
    from dslbench.llm.models import is_random, load_model
    from modules.decoding.support import OPERATORS

    name = settings.default_model(device) if options.model is None else options.model
    dtype = options.dtype or settings.default_model_dtype(device)
    settings.check_loop(name, options.loop)
    if device != "cpu":
        timing.bandwidth()  # While there is room for it.
    loaded = load_model(name, dtype, device, options.seed)
    generator = Generator(loaded, options.prompts, options.max_new_tokens, stop_at_end_of_text=True)
    loop_name = choose_loop(loaded.model, options.loop, backend)
    if loop_name == DECODER and (missing := lacking(backend, OPERATORS)):
        raise UsageError(f"{missing['reason']}; try --loop {TRANSFORMERS}")
    loop, startup_seconds = generator.start(loop_name, backend)
    print(loop.coverage, file=sys.stderr)

    warmups = options.num_warmup_iterations
    outcomes = [generator.run(loop) for _ in range(warmups + options.num_profiling_iterations)]
    return generator.summary(outcomes[warmups:]) | {
        "model": name,
        "revision": loaded.revision,
        "random_weights": is_random(name),
        "dtype": dtype,
        "backend": backend,
        "loop": loop_name,
        "startup_seconds": startup_seconds,
        "coverage": loop.coverage and dataclasses.asdict(loop.coverage),
    }
