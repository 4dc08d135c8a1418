"""The `generate` experiment: check each backend's logits, and then time its generation."""

import dataclasses
import functools

import torch

from dslbench import backends, timing
from dslbench.contest import failing_alone, long_turns
from dslbench.errors import UsageError
from dslbench.experiments import Job, labelled, lacking, unsupported
from dslbench.llm.generation import Generator, Outcome
from dslbench.llm.logits import MOST_CACHED_STEPS, LogitCheck
from dslbench.llm.loops import choose_loop
from dslbench.llm.models import LanguageModel, is_random, load_model, skeleton
from dslbench.results import DECODER, STOCK, TRANSFORMERS, Record
from dslbench.settings import Settings, default_model_dtype
from modules.decoding.support import OPERATORS

LEAVES_TRACES = True  # The model stays in memory.
_WARM_UP_TOKENS = 128

PROMPTS = (
    "A graphics processor runs thousands of threads at once, but it only reaches full speed when "
    "the data that they need arrives from memory in the right order, and so",
    "When the lighthouse keeper climbed the stairs on the last night of the year, she found that "
    "the lamp had already been lit and that someone had left a letter on the table, which said",
)


def plan(settings: Settings) -> list[Job]:
    dtype = settings.dtype or default_model_dtype(settings.device)
    weights = skeleton(settings.model).num_parameters() * getattr(torch, dtype).itemsize
    jobs = []
    for length in settings.max_new_tokens:
        names = backends.compared(settings.backends)
        rows = [labelled(name) | {"loop": settings.loop or DECODER} for name in names]
        if length == min(settings.max_new_tokens):
            rows.append(labelled(STOCK) | {"loop": TRANSFORMERS})
        identity = {
            "experiment": "generate",
            "model": settings.model,
            "random_weights": is_random(settings.model),
            "dtype": dtype,
            "max_new_tokens": length,
        }
        entries = [identity | row for row in rows]
        measure = functools.partial(_measure, settings)
        jobs.append(Job(f"{length} tokens", entries, measure, length * len(entries), weights))
    return jobs


def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    dtype, length = records[0]["dtype"], records[0]["max_new_tokens"]
    loaded, check = _load(settings, dtype)
    try:
        generator = Generator(loaded, PROMPTS, length, stop_at_end_of_text=False)
    except UsageError as error:
        return [record | unsupported(str(error)) for record in records]

    for record in records:
        with failing_alone(record):
            if record["backend"] != STOCK:
                record["loop"] = choose_loop(loaded.model, settings.loop, record["backend"])
            record.update(_check(generator, check, record), revision=loaded.revision)
    loops = {record["backend"]: record["loop"] for record in records}

    def generate(backend: str) -> Outcome:
        # Each turn starts anew, so that the peak holds no other backend's cache.
        return generator.run(generator.start(loops[backend], backend)[0])

    for record, outcomes in long_turns(records, generate, 1 if settings.interpreted else 3):
        record.update(generator.summary(outcomes))
    return records


@functools.lru_cache(maxsize=1)
def _load(settings: Settings, dtype: str) -> tuple[LanguageModel, LogitCheck]:
    if not settings.interpreted:
        timing.bandwidth()  # While there is room for it.
    loaded = load_model(settings.model, dtype, settings.device, settings.seed)
    steps = 3 if settings.interpreted else MOST_CACHED_STEPS
    return loaded, LogitCheck(loaded.model, *loaded.encode(PROMPTS), cached_steps=steps)


def _check(generator: Generator, check: LogitCheck, record: Record) -> Record:
    if record["loop"] == DECODER and (missing := lacking(record["backend"], OPERATORS)):
        return missing
    loop, seconds = generator.start(record["loop"], record["backend"])
    if loop.coverage and not loop.coverage.swapped:
        return unsupported(f"{record['backend']} can run no layer of this model")
    logits = loop.check(check)
    generator.warm_up(loop, _WARM_UP_TOKENS)
    return {
        "status": "ok",
        "coverage": loop.coverage and dataclasses.asdict(loop.coverage),
        "logits": logits,
        "startup_seconds": seconds,
    }
