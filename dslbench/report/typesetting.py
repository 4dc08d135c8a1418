"""Run pdflatex."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_NOT_INSTALLED = re.compile(r"is not installed|File `\S+\.(sty|cls)' not found")


def typeset(source: Path) -> str | None:
    """Build the PDF beside it. Return the fault, unless that is only what this machine lacks."""
    problem = _pdflatex(source) if shutil.which("pdflatex") else "pdflatex is not installed"
    if problem:
        pdf = source.with_suffix(".pdf")
        outcome = "is an earlier report's" if pdf.exists() else "is not built"
        print(f"dslbench: {pdf.name} {outcome}: {problem}", file=sys.stderr)
    return None if problem and _NOT_INSTALLED.search(problem) else problem


def _pdflatex(source: Path) -> str | None:
    """Return what went wrong. The first pass only finds the numbers of floats and pages."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-interaction=batchmode", "-halt-on-error", "-no-shell-escape"]
        options += [f"-output-directory={scratch}", source.name]
        made, contents = Path(scratch, source.name), []
        for mode in ["-draftmode"], [], []:
            command = ["pdflatex", *mode, *options]
            done = subprocess.run(
                command, cwd=source.parent, capture_output=True, stdin=subprocess.DEVNULL
            )
            if done.returncode:
                logs = (path.read_text(errors="replace") for path in Path(scratch).glob("*.log"))
                errors = (line for log in logs for line in log.splitlines() if line.startswith("!"))
                return f"pdflatex failed: {next(errors, done.returncode)}"
            contents.append([path.read_bytes() for path in Path(scratch).glob("*.toc")])
            if contents[-1] in contents[:-1]:  # No section has moved to another page.
                break
        shutil.copy(made.with_suffix(".pdf"), source.parent)
    return None
