"""The facts behind a run, by which two runs can be told apart."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from dslbench.results.records import Model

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


class Git(Model):
    commit: str | None = None
    dirty: bool | None = None


class Environment(Model):
    hardware: str
    timer: str
    memory_bytes: int = 0
    gpu: dict[str, Any] | None = None
    python: str = ""
    packages: dict[str, str | None] = Field(default={})
    toolchains: dict[str, str] = Field(default={})
    """Of the run's own backends."""
    installed: dict[str, str | None] = Field(default={})
    git: Git | None = None
    source_sha256: str = ""
    collect_env: str

    def facts(self) -> Facts:
        git = self.git or Git()
        found = {
            "hardware": self.hardware,
            **{name: (self.gpu or {}).get(field) for field, name in _OF_THE_GPU.items()},
            "Python": self.python,
            **self.packages,
            **{name: one for name, one in self.toolchains.items() if not self.packages.get(name)},
            _COMMIT: git.commit and git.commit[:12] + ", changed" * bool(git.dirty),
            _SOURCE: self.source_sha256[:12],
        }
        return {name: str(value) for name, value in found.items() if value}

    def caveats(self) -> list[str]:
        """What makes this GPU's figures doubtful."""
        gpu = self.gpu or {}
        if gpu.get("rocm"):
            return ["dslbench is untried on ROCm. Its timer and tables were made for NVIDIA GPUs."]
        if (capability := gpu.get("capability", [8, 0])) < [8, 0]:
            return [
                f"This GPU has capability {capability[0]}.{capability[1]}. Below 8.0 Triton uses "
                "no tensor cores, so the DSLs that are built on it lose to PyTorch on products."
            ]
        return []

    def differences(self, later: "Environment") -> list[str]:
        """In what bears on a time. A commit alone changes no code, and an idle clock may drop."""
        in_one = (self.toolchains.keys() ^ later.toolchains.keys()) - self.packages.keys()
        ignored = dict.fromkeys((_COMMIT, _OF_THE_GPU["clocks.mem"], *in_one), "")
        return _differences(self.facts() | ignored, later.facts() | ignored)


class Run(Model):
    started: str = ""
    arguments: list[str] = Field(default=[])
    settings: dict[str, Any] = Field(default={})
    environment: Environment
    warnings: list[str] = Field(default=[])
    seconds: dict[str, float] = Field(default={})
    """By the wall clock, of the trials and of each experiment."""

    def differences(self, later: "Run") -> list[str]:
        settings = _differences(_flattened(self.settings), _flattened(later.settings))
        return self.environment.differences(later.environment) + settings


def facts_of(runs: Iterable[Run]) -> dict[str, list[str]]:
    """With the settings that bear on a time. Each fact has the values of all the runs."""
    values: dict[str, dict[str, None]] = {}
    for run in runs:
        chosen = {name: value for name, value in run.settings.items() if name in _TIMING}
        for name, value in (run.environment.facts() | _flattened(chosen)).items():
            values.setdefault(name, {})[value] = None
    return {name: list(found) for name, found in values.items()}


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Facts:
    """Such as `train steps`."""
    found: Facts = {}
    for name, value in settings.items():
        title = prefix + name.replace("_", " ")
        if isinstance(value, dict):
            found |= _flattened(value, f"{title} ")
        else:
            found[title] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return found


def _differences(before: Facts, after: Facts) -> list[str]:
    return [
        f"{name}: {before.get(name) or 'none'} before, {after.get(name) or 'none'} now"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
