"""Check each backend's logits, and then time its generation."""

import dataclasses
import functools
import time
from collections.abc import Iterator
from typing import Any

import torch

from dslbench.cases.catalog import all_cases, tried
from dslbench.errors import UsageError, one_line
from dslbench.experiments.generate import DECODER, TRANSFORMERS, GenerateOptions, GenerateRecord
from dslbench.experiments.generate.generator import Generator, Outcome
from dslbench.experiments.generate.logits import MOST_CACHED_STEPS, LogitCheck
from dslbench.experiments.generate.loops import choose_loop, decoder_refusal, refuse_early
from dslbench.experiments.generate.models import (
    LanguageModel,
    blank_record,
    least_bytes,
    load_model,
    shallow,
    skeleton,
)
from dslbench.measure import backends, rehearsals, timer
from dslbench.measure.contest import long_turns
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job, Rehearsal
from dslbench.measure.lineup import call_once
from dslbench.measure.settings import Settings
from dslbench.results.names import COMPILED, OK, RESERVED, STOCK, UNSUPPORTED
from dslbench.results.records import passed
from modules import experts
from modules.decoding.support import OPERATORS, obstacle
from ops import BASELINE
from ops.shared.discovery import is_ours
from ops.shared.machine.internals import is_compiler_error

_WARM_UP_TOKENS = 128

PROMPTS = (
    "A graphics processor runs thousands of threads at once, but it only reaches full speed when "
    "the data that they need arrives from memory in the right order, and so",
    "When the lighthouse keeper climbed the stairs on the last night of the year, she found that "
    "the lamp had already been lit and that someone had left a letter on the table, which said",
)
# A bucket of the tuner also serves those around it, so these go in steps of four.
_WIDTHS = (1024, 4096, 16384)
_ROW_LENGTHS = (64, 128, 512, 1024, 2048, 4096, 8192)
_TOKENS = (2, 32, 100, 496, 2000)


def plan(settings: Settings, options: GenerateOptions) -> list[Job]:
    """A backend that is only partly swapped is profiled, and the profiler stays attached."""
    refuse_early(options.model, options.loop)
    model = skeleton(options.model)

    def is_profiled(job: Job) -> bool:
        names = (entry.backend for entry in job.entries if entry.backend not in RESERVED)
        return options.loop == TRANSFORMERS or any(decoder_refusal(model, x, 1) for x in names)

    jobs = (_job(settings, options, model, length) for length in options.max_new_tokens)
    first, *others = ordered = sorted(jobs, key=is_profiled)
    return [first] + [
        dataclasses.replace(job, needs_a_fresh_process=is_profiled(before))
        for before, job in zip(ordered, others, strict=False)
    ]


def _job(settings: Settings, options: GenerateOptions, model: Any, length: int) -> Job:
    record = blank_record(options.model, settings.dtype, settings.device, length)
    names, shortest = backends.compared(settings.backends), length == min(options.max_new_tokens)
    if not (shortest or options.loop or obstacle(model)):
        names = [name for name in names if not _keeps_the_stock_pace(name)]
    loops = dict.fromkeys(names, options.loop or DECODER)
    if BASELINE in names and not settings.interpreted and _compiles(model, options.loop):
        loops[COMPILED] = DECODER
    loops |= {STOCK: TRANSFORMERS} if shortest else {}
    runs, positions = 1 if settings.interpreted else options.runs(length), len(PROMPTS) * length
    ahead = None
    if options.loop != TRANSFORMERS and not obstacle(model):
        few_layers = shallow(options.model, record.dtype, "meta").model
        # Fusing a layer's weights copies them.
        most = 2 * least_bytes(few_layers, record.dtype, options.loop, positions)
        ahead = Rehearsal(functools.partial(_rehearse, settings), most)
    return Job(
        f"{length} tokens",
        [backends.entry(record.but(loop=loop), name) for name, loop in loops.items()],
        functools.partial(_measure, settings, options.loop, runs),
        cost=length * runs * len(loops),
        least_bytes=least_bytes(model, record.dtype, options.loop, positions),
        operators=tried(_operators(model)),
        rehearsal=ahead,
    )


def _keeps_the_stock_pace(name: str) -> bool:
    """One of ours that has no decode loop. In transformers', the host sets the pace.

    A plug-in's author may count on its records of every length.
    """
    return is_ours(name) and bool(backends.lacking(name, OPERATORS))


def _compiles(model: Any, asked: str | None) -> bool:
    """On most GPUs PyTorch's compiled grouped product waits, and so cannot be captured."""
    return asked != TRANSFORMERS and not (_is_routed(model) or decoder_refusal(model, BASELINE, 1))


def _is_routed(model: Any) -> bool:
    return any(parameter.ndim == 3 for parameter in model.parameters())


def _operators(model: Any) -> set[str]:
    """Those that either loop may call, since each backend's loop is chosen late."""
    swapped = "add", "rotary_position_embedding", "scaled_dot_product_attention"
    return {*OPERATORS, *swapped, *experts.OPERATORS * _is_routed(model)}


def _rehearse(settings: Settings, records: list[GenerateRecord]) -> None:
    (record,) = records
    with rehearsals.rehearsing(record):
        backends.require(BASELINE if record.backend == COMPILED else record.backend, OPERATORS)
        loaded = shallow(record.model, record.dtype, settings.device)
        generator = Generator(loaded, PROMPTS, record.max_new_tokens, stop_at_end_of_text=False)
        started = time.perf_counter()
        generator.start(DECODER, record.backend)
        record.startup_seconds = time.perf_counter() - started


def _measure(
    settings: Settings, asked: str | None, runs: int, records: list[GenerateRecord]
) -> None:
    loaded, check = _load(settings, records[0].model, records[0].dtype)
    length, mode = records[0].max_new_tokens, settings.compile_mode
    try:
        generator = Generator(loaded, PROMPTS, length, stop_at_end_of_text=False, compile_mode=mode)
    except UsageError as error:
        for record in records:
            record.status, record.reason = UNSUPPORTED, str(error)
        return

    for record in records:
        with failing_alone(record):
            where = BASELINE if record.backend == COMPILED else record.backend, generator.positions
            if record.backend == COMPILED:
                torch.compiler.reset()  # Each length compiles anew, and Dynamo stops at eight.
            elif record.backend != STOCK:
                backends.require(record.backend, ())
                record.loop = choose_loop(loaded.model, asked, *where)
            if record.loop == DECODER and (reason := decoder_refusal(loaded.model, *where)):
                raise NotImplementedError(reason)
            _check(generator, check, record)

    def generate(record: GenerateRecord) -> Outcome:
        # Each turn starts anew, so that the peak holds no other backend's cache.
        return generator.run(generator.start(record.loop, record.backend))

    for record, outcomes in long_turns(records, generate, runs):
        generator.summarize(outcomes, record)
    # Last, since the profiler stays attached.
    for record in () if settings.interpreted else filter(passed, records):
        if record.coverage and not record.coverage.complete:
            with failing_alone(record):
                record.share_on_backend = generator.share_on(record.backend)


@functools.lru_cache(maxsize=1)
def _load(settings: Settings, name: str, dtype: str) -> tuple[LanguageModel, LogitCheck]:
    loaded = load_model(name, dtype, settings.device, settings.seed)
    steps = 3 if settings.interpreted else MOST_CACHED_STEPS
    return loaded, LogitCheck(loaded.model, *loaded.encode(PROMPTS), cached_steps=steps)


def _check(generator: Generator, check: LogitCheck, record: GenerateRecord) -> None:
    try:
        loop = generator.start_for(record)
    except RuntimeError as error:
        if record.backend == COMPILED and is_compiler_error(error):
            raise NotImplementedError(f"torch.compile fails here: {one_line(error)}") from error
        raise
    if loop.coverage and not loop.coverage.swapped:
        raise NotImplementedError(f"{record.backend} can run no layer of this model")
    record.logits = loop.check(check)
    if record.loop == TRANSFORMERS:  # Its shapes grow. The decode loop replays one step.
        generator.warm_up(loop, _WARM_UP_TOKENS)
    record.status = OK


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    cases = all_cases() | all_cases("prefill")
    for operator, shape in _model_shapes():
        yield functools.partial(call_once, backend, cases[operator], shape)


def _model_shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    for tokens in _TOKENS:
        for k in _WIDTHS[: 3 if tokens < 128 else 2]:
            yield from (("mm", (tokens, k, n)) for n in (1024, 2048, 4096, 8192, 32768))
        yield "mm", (tokens, 4096, 131072 if tokens < 128 else 16384)
        yield from (("swiglu", (tokens, n)) for n in _WIDTHS)
    for rows in (2, 128, 4096):
        for n in _ROW_LENGTHS:
            yield "rms_norm", (rows, n)
            if n >= 512:
                yield "fused_add_rms_norm", (1, rows, n)
    for head_size in (64, 128):
        for batch, length in ((2, 1), (2, 40), (2, 2000)):
            yield "rotary_cache_write", (batch, length, 32, 8, head_size)
            yield "cache_attention", (batch, 32, 8, length + 127, head_size, length)
