"""The files that repeat a folder's runs: pinned requirements, and the commands."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dslbench.results.provenance import Environment, Run
from dslbench.results.store import Results

SCRIPT, REQUIREMENTS = "repeat.sh", "requirements-pinned.txt"

_OPENING = """#!/bin/sh
# Install dslbench at the commit below, and the packages beside it. Then, from where the
# runs were started: sh repeat.sh [OUTPUT_DIR]
status=0
"""
_FLAGS = {"operators": "ops", "added_backends": "add_backend", "operator_files": "add_operator"}
_NO_FLAGS = ("unavailable", "operators_named", "swept")


def write_recipe(results: Results, folder: Path) -> None:
    for name, text in recipe(results).items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")


def recipe(results: Results) -> dict[str, str]:
    """By the files' names. A run with other packages than the last one's has a file of its own."""
    names = {_pins(results.environment): REQUIREMENTS}
    steps = []
    for place, run in enumerate(results.runs, start=1):
        pins = _pins(run.environment)
        packages = names.setdefault(pins, f"requirements-pinned-{place}.txt")
        commit = " ".join(run.environment.facts().get("commit", "unknown").split())
        title = f"# Run {place}. Commit {commit}." + f" Packages: {packages}" * bool(pins)
        command = f'{shlex.join(_command(run))} --output-dir "${{1:-repeated}}" || status=$?'
        steps.append(f"{title}\n{command if run.settings else '# It is not on record.'}\n")
    files = {name: pins for pins, name in names.items() if pins}
    return files | {SCRIPT: "\n".join([_OPENING, *steps, "exit $status\n"])}


def _pins(environment: Environment) -> str:
    """The first files list only the main packages."""
    found = environment.installed or environment.packages
    return "".join(f"{name}=={v}\n" for name, v in found.items() if v and name != "dslbench")


def _command(run: Run) -> list[str]:
    if not run.arguments:
        return ["dslbench", "run", *_flags(_chosen(run.settings))]
    # These two may have come from environment variables.
    tuning = {name: run.settings.get(name) for name in ("tuning_budget", "retune")}
    after = zip(["", *run.arguments], run.arguments, strict=False)
    kept = (
        argument
        for before, argument in after
        if before != "--output-dir" and not re.match("--resume$|--output-dir(=|$)", argument)
    )
    return ["dslbench", *kept, *_flags(tuning)]


def _chosen(settings: Mapping[str, Any]) -> dict[str, Any]:
    """By their flags' names, without those of experiments that did not run."""
    chosen: dict[str, Any] = {}
    for name, value in settings.items():
        if not isinstance(value, dict):
            chosen[_FLAGS.get(name, name)] = value
        elif name in settings.get("experiments", ()):
            chosen |= {f"{name}_{option}": own for option, own in value.items()}
    # Unless the user names operators, `sweep` takes a few of its own.
    same = settings.get("swept", chosen.get("ops")) == chosen.get("ops")
    unwanted = *_NO_FLAGS, "" if settings.get("operators_named", same) else "ops"
    return {name: value for name, value in chosen.items() if name not in unwanted}


def _flags(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, list):
            yield from [flag, *map(_written, value)] if value else ()
        elif value is not None and value is not False:
            yield from (flag, _written(value))


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return value["name"]
    return "x".join(map(str, value)) if isinstance(value, list) else str(value)
