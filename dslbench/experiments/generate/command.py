"""Generation on one backend, as one JSON object."""

import argparse
import json
import os
import sys

from dslbench.errors import UsageError
from dslbench.experiments.generate import (
    DECODER,
    TRANSFORMERS,
    GenerateRecord,
    ModelOptions,
    new_tokens,
)
from dslbench.options import flags
from dslbench.options.values import count, positive
from ops import installed_backends


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, backends = parser.add_argument, ", ".join(installed_backends())
    add("--prompts", nargs="+", required=True, metavar="PROMPT")
    add("--backend", default="ninetoothed", help=f"{backends} (default: %(default)s)")
    add("--max-new-tokens", type=new_tokens, default=64, metavar="N", help="default: 64")
    add("--num-warmup-iterations", type=count, default=0, metavar="N", help="default: 0")
    add("--num-profiling-iterations", type=positive, default=1, metavar="N", help="default: 1")
    flags.add_outsiders(parser, operators=False)
    flags.add_device(parser)
    flags.add_repeatability(parser)
    ModelOptions.add_to(parser, title="the model")


def main(options: argparse.Namespace) -> int:
    from dslbench.cases import outside
    from dslbench.measure import backends, devices, settings
    from ops.shared.tuning import RETUNE_VARIABLE

    device = devices.choose(options.device)
    os.environ[RETUNE_VARIABLE] = str(int(settings.choose_tuning(None, options.retune)[1]))
    devices.prepare(device)
    outside.bring(options.add_backend, [])
    (backend,), _ = settings.choose_backends([options.backend])
    if reason := backends.idle(backend):
        raise UsageError(f"the {backend} backend {reason}")
    printed = _generated(options, backend, device).model_dump(exclude_unset=True)
    del printed["max_new_tokens"]
    print(json.dumps(printed, indent=2))
    return 0


def _generated(options: argparse.Namespace, backend: str, device: str) -> GenerateRecord:
    # Importing transformers takes seconds, which a wrong call should not wait for.
    from dslbench.experiments.generate import loops, models
    from dslbench.experiments.generate.generator import Generator
    from dslbench.measure import devices

    memory = devices.memory_bytes(device)
    name = ModelOptions.chosen(options).on(device, memory, options.dtype).model
    loops.refuse_early(name, options.loop)
    record = models.blank_record(name, options.dtype, device, options.max_new_tokens)
    positions = len(options.prompts) * options.max_new_tokens
    needed = models.least_bytes(models.skeleton(name), record.dtype, options.loop, positions)
    if needed > memory:
        raise UsageError(
            f"{name} with --max-new-tokens {options.max_new_tokens} needs at least "
            f"{needed / 2**30:,.1f} GiB, and the device has {memory / 2**30:,.1f}"
        )
    loaded = models.load_model(name, record.dtype, device, options.seed)
    generator = Generator(loaded, options.prompts, options.max_new_tokens, stop_at_end_of_text=True)
    where = backend, generator.positions
    record.backend, record.loop = backend, loops.choose_loop(loaded.model, options.loop, *where)
    if record.loop == DECODER and (reason := loops.decoder_refusal(loaded.model, *where)):
        raise UsageError(f"{reason}; try --loop {TRANSFORMERS}")
    loop = generator.start_for(record)
    print(loop.coverage, file=sys.stderr)
    warmups = options.num_warmup_iterations
    outcomes = [generator.run(loop) for _ in range(warmups + options.num_profiling_iterations)]
    generator.summarize(outcomes[warmups:], record)
    return record
