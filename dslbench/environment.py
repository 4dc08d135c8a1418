"""What a reader needs to know of the machine and the software behind a result."""

import json
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch.utils.collect_env import get_pretty_env_info

from dslbench.devices import timer_name

_PACKAGES = (
    "dslbench",
    "torch",
    "triton",
    "ninetoothed",
    "helion",
    "liger-kernel",
    "transformers",
    "numpy",
    "radon",
)
_GPU_FIELDS = ("driver_version", "clocks.sm", "clocks.max.sm", "clocks.mem", "power.limit")


def describe(device: str) -> dict[str, Any]:
    return {
        "hardware": "CPU" if device == "cpu" else torch.cuda.get_device_name(),
        "timer": timer_name(device),
        "gpu": None if device == "cpu" else _gpu(),
        "python": platform.python_version(),
        "packages": {name: _version(name) for name in _PACKAGES},
        "git": _git(),
        "collect_env": get_pretty_env_info(),
    }


def _gpu() -> dict[str, Any]:
    properties = torch.cuda.get_device_properties()
    query = f"--query-gpu={','.join(_GPU_FIELDS)}"
    line = _output("nvidia-smi", query, "--format=csv,noheader", f"--id=GPU-{properties.uuid}")
    return {
        "cuda": torch.version.cuda,
        "multiprocessors": properties.multi_processor_count,
        "memory_bytes": properties.total_memory,
        **dict(zip(_GPU_FIELDS, line.split(", ") if line else (), strict=False)),
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _git() -> dict[str, Any]:
    root = Path(__file__).parents[1]
    if (root / ".git").exists():
        status = _output("git", "-C", str(root), "status", "--porcelain")
        commit = _output("git", "-C", str(root), "rev-parse", "HEAD")
        return {"commit": commit, "dirty": None if status is None else bool(status)}
    # pip notes the commit of a package that it installs from a git URL.
    origin = _version("dslbench") and metadata.distribution("dslbench").read_text("direct_url.json")
    commit = json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    return {"commit": commit, "dirty": False if commit else None}


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
