"""The facts behind a run, by which two runs can be told apart."""

from collections.abc import Iterable, Mapping
from typing import Any

from dslbench.results import Record, Results

Facts = dict[str, str]

_SOURCE = "source code's digest"
_COMMIT = "commit"
_TIMING = ("rounds", "tuning_budget", "retune", "compile_mode", "seed")
_OF_THE_GPU = {
    "driver_version": "driver",
    "cuda": "CUDA",
    "power.limit": "power limit",
    "clocks.max.sm": "highest clock",
    "clocks.mem": "memory clock",
}


def facts(environment: Mapping[str, Any]) -> Facts:
    gpu, git = environment.get("gpu") or {}, environment.get("git") or {}
    found = {
        "hardware": environment["hardware"],
        **{name: gpu.get(field) for field, name in _OF_THE_GPU.items()},
        "Python": environment.get("python"),
        **environment.get("packages", {}),
        _COMMIT: git.get("commit") and git["commit"][:12] + ", changed" * bool(git.get("dirty")),
        _SOURCE: environment.get("source_sha256", "")[:12],
    }
    return {name: str(value) for name, value in found.items() if value}


def facts_behind(results: Results, records: Iterable[Record]) -> dict[str, list[str]]:
    """With the settings that bear on a time. Each fact has the values of all the records' runs."""
    values: dict[str, dict[str, None]] = {}
    places = {record["run"] for record in records} or {len(results.runs) - 1}
    for place in sorted(places, reverse=True):  # The newest has the most facts, and orders them.
        run = results.runs[place]
        chosen = {name: value for name, value in run.get("settings", {}).items() if name in _TIMING}
        for name, value in (facts(run["environment"]) | flattened(chosen)).items():
            values.setdefault(name, {})[value] = None
    return {name: list(found) for name, found in values.items()}


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Facts:
    """Such as `train steps`."""
    found: Facts = {}
    for name, value in settings.items():
        title = prefix + name.replace("_", " ")
        if isinstance(value, dict):
            found |= flattened(value, f"{title} ")
        else:
            found[title] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return found


def differences(before: Facts, after: Facts) -> list[str]:
    return [
        f"{name}: {before.get(name) or 'none'} before, {after.get(name) or 'none'} now"
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def measuring_differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Between two environments. A commit alone changes no code, and an idle clock may drop."""
    ignored = dict.fromkeys((_COMMIT, _OF_THE_GPU["clocks.mem"]), "")
    return differences(facts(before) | ignored, facts(after) | ignored)
