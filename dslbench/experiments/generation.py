"""The `generate` experiment: check each backend's logits, and then time its generation."""

import dataclasses
import functools

import modules
from dslbench.contest import failing_alone, long_turns
from dslbench.errors import UsageError
from dslbench.experiments import Job, labelled, unsupported
from dslbench.llm.generation import Generator, Outcome
from dslbench.llm.logits import LogitCheck
from dslbench.llm.models import LanguageModel, is_random, load_model
from dslbench.results import STOCK, Record
from dslbench.settings import Settings, default_model_dtype

LEAVES_TRACES = True  # The model stays in memory.

PROMPTS = (
    "A graphics processor runs thousands of threads at once, but it only reaches full speed when "
    "the data that they need arrives from memory in the right order, and so",
    "When the lighthouse keeper climbed the stairs on the last night of the year, she found that "
    "the lamp had already been lit and that someone had left a letter on the table, which said",
)


def plan(settings: Settings) -> list[Job]:
    jobs = []
    for length in settings.max_new_tokens:
        rows = [labelled(name) for name in settings.backends]
        if length == min(settings.max_new_tokens):
            rows.append(labelled(STOCK))
        identity = {
            "experiment": "generate",
            "model": settings.model,
            "random_weights": is_random(settings.model),
            "dtype": settings.dtype or default_model_dtype(settings.device),
            "max_new_tokens": length,
        }
        entries = [identity | row for row in rows]
        measure = functools.partial(_measure, settings)
        jobs.append(Job(f"{length} tokens", entries, measure, cost=length * len(entries)))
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
            record.update(_check(loaded, check, record["backend"]), revision=loaded.revision)

    def generate(backend: str) -> Outcome:
        _switch(loaded, backend)
        return generator.run()

    warmups, runs = (0, 1) if settings.interpreted else (1, 3)
    for record, outcomes in long_turns(records, generate, warmups + runs):
        record.update(generator.summary(outcomes[warmups:]))
    return records


@functools.lru_cache(maxsize=1)
def _load(settings: Settings, dtype: str) -> tuple[LanguageModel, LogitCheck]:
    loaded = load_model(settings.model, dtype, settings.device, settings.seed)
    steps = 3 if settings.interpreted else 8
    return loaded, LogitCheck(loaded.model, *loaded.encode(PROMPTS), cached_steps=steps)


@functools.cache  # Once serves every length.
def _check(loaded: LanguageModel, check: LogitCheck, backend: str) -> Record:
    coverage = _switch(loaded, backend)
    return {
        "status": "ok",
        "coverage": coverage and dataclasses.asdict(coverage),
        "logits": check.run(loaded.model),
    }


def _switch(loaded: LanguageModel, backend: str) -> modules.Coverage | None:
    if backend != STOCK:
        return modules.set_backend(loaded.model, backend)
    modules.restore(loaded.model)
    return None
