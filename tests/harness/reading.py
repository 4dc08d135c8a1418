"""Write a report, and read it back."""

import re
import shutil
import subprocess

import pytest

from dslbench.experiments import chapters
from dslbench.report import writer
from dslbench.report.paper import Paper

needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ("pdflatex", "pdftotext", "kpsewhich")))
    or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode != 0,
    reason="needs pdflatex with booktabs, and pdftotext",
)


def write_report(results, folder, choices=None, processes=1):
    return writer.write_report(Paper(results, choices), chapters(), folder, processes).tables


def macros(folder):
    return dict(re.findall(r"newcommand\{\\(\w+)\}\{(.*)\}", (folder / "numbers.tex").read_text()))


def row(latex, label, start):
    table = next(part for part in latex.split(r"\begin{table") if f"{{tab:{label}" in part)
    line = next(line for line in table.splitlines() if line.startswith(start))
    return line.removesuffix(r" \\").split(" & ")[1:]


def typeset(folder, name):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert not re.search("Overfull|Float too large", log.stdout), log.stdout
    pdf = folder / name.replace(".tex", ".pdf")
    return subprocess.check_output(["pdftotext", pdf, "-"], text=True)
