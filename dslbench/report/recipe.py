"""The files that repeat a folder's runs: pinned requirements, and the commands."""

import shlex
from pathlib import Path

from dslbench.results.provenance import Run
from dslbench.results.store import Results

_REQUIREMENTS = "requirements-pinned.txt"


def write_recipe(results: Results, folder: Path) -> None:
    if installed := results.environment.installed:
        pins = (f"{name}=={version}\n" for name, version in installed.items())
        (folder / _REQUIREMENTS).write_text("".join(pins), encoding="utf-8")
    if runs := [run for run in results.runs if run.arguments]:
        lines = [
            "#!/bin/sh",
            f"# Install dslbench at the commit below, and {_REQUIREMENTS}. Then, from where the",
            "# runs were started: sh repeat.sh [OUTPUT_DIR]",
            *(line for run in runs for line in _repeat(run)),
        ]
        script = "\n".join(lines) + "\n"
        (folder / "repeat.sh").write_text(script, encoding="utf-8", errors="surrogateescape")


def _repeat(run: Run) -> list[str]:
    settings = run.settings
    # These two may have come from environment variables.
    tuning = ["--tuning-budget", str(settings["tuning_budget"]), *["--retune"] * settings["retune"]]
    arguments = [argument for argument in run.arguments if argument != "--resume"]
    command = shlex.join(["dslbench", *arguments, *tuning])
    commit = " ".join(run.environment.facts().get("commit", "unknown").split())
    return ["", f"# Commit {commit}", command + ' --output-dir "${1:-repeated}"']
