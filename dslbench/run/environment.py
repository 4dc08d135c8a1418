"""What a reader needs to know of the machine and the software behind a result."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from packaging.utils import canonicalize_name
from torch.utils.collect_env import get_pretty_env_info

import ops
from dslbench.measure import backends
from dslbench.measure.devices import memory_bytes, timer_name
from dslbench.measure.settings import Scope
from dslbench.results.provenance import Environment, Git
from dslbench.run.watch import output_of, query

_ROOT = Path(__file__).parents[2]
_SOURCE_SUFFIXES = (".py", ".jsonl", ".cu", ".cuh", ".cpp", ".h", ".patch", ".toml")
_KERNEL_PACKAGES = ("torch", "triton", "ninetoothed", "helion", "liger-kernel")
_PACKAGES = ("dslbench", *_KERNEL_PACKAGES, "transformers", "numpy", "radon")
_GPU_FIELDS = (
    "driver_version",
    "clocks.sm",
    "clocks.max.sm",
    "clocks.mem",
    "power.limit",
    "compute_mode",
)


def describe(scope: Scope) -> Environment:
    copies = reversed(list(metadata.distributions()))  # Of two, the first is imported.
    versions: dict[str, str] = {
        canonicalize_name(one.name): one.version for one in copies if one.name
    }
    return Environment(
        hardware="CPU" if scope.interpreted else torch.cuda.get_device_name(),
        timer=timer_name(scope.device),
        memory_bytes=memory_bytes(scope.device),
        gpu=None if scope.interpreted else _gpu(),
        python=platform.python_version(),
        packages={name: versions.get(name) for name in _PACKAGES},
        toolchains={one.name: one.version() for one in map(backends.toolchain, scope.backends)},
        installed={name: versions[name] for name in sorted(versions) if name != "dslbench"},
        git=_git(),
        source_sha256=source_digest(scope.backends, scope.operator_files),
        collect_env=get_pretty_env_info(),
    )


def shareable_bytes(gpus: Sequence[str]) -> int:
    """Their memory, or none if any takes only one process. Asking makes no CUDA context."""
    found = list(map(torch.cuda.get_device_properties, gpus))
    modes = (query(str(one.uuid), "compute_mode") for one in found)
    return 0 if any(map(is_exclusive, modes)) else sum(one.total_memory for one in found)


def is_exclusive(gpu: Mapping[str, Any]) -> bool:
    """Such a GPU takes one process at a time."""
    return "Exclusive" in gpu.get("compute_mode", "")


def _gpu() -> dict[str, Any]:
    properties = torch.cuda.get_device_properties()
    return {
        "uuid": str(properties.uuid),
        "cuda": torch.version.cuda,
        "rocm": torch.version.hip,
        "capability": list(torch.cuda.get_device_capability()),
        "multiprocessors": properties.multi_processor_count,
        **query(str(properties.uuid), *_GPU_FIELDS),
    }


def source_digest(backend_names: Sequence[str] = (), operator_files: Sequence[str] = ()) -> str:
    """Of this project, these backends and these operators of the user's."""
    roots = [_ROOT / name for name in ("dslbench", "modules", "ops")]
    for package in map(ops.package_of, backend_names):
        roots += map(Path, getattr(package, "__path__", None) or [str(package.__file__)])
    digest = hashlib.sha256()
    for root in (*roots, *map(Path, operator_files)):
        for path in [root] if root.is_file() else sorted(root.rglob("*")):
            hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if path.suffix in _SOURCE_SUFFIXES and not hidden and path.is_file():
                digest.update(os.fsencode(path.relative_to(root)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _git() -> Git:
    if (_ROOT / ".git").exists():
        status = output_of("git", "-C", str(_ROOT), "status", "--porcelain")
        commit = output_of("git", "-C", str(_ROOT), "rev-parse", "HEAD")
        return Git(commit=commit, dirty=None if status is None else bool(status))
    # pip notes the commit of a package that it installs from a git URL.
    ours = next(iter(metadata.distributions(name="dslbench")), None)
    origin = ours.read_text("direct_url.json") if ours else None
    commit = json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    return Git(commit=commit, dirty=False if commit else None)
