import pytest

from dslbench import cli
from dslbench.cli.run import requested


@pytest.fixture
def no_pdf(monkeypatch):
    """pdflatex takes seconds."""
    monkeypatch.setattr("dslbench.report.writer.typeset", lambda _: None)


@pytest.fixture
def text_only(no_pdf, monkeypatch):
    """So do the figures."""
    monkeypatch.setattr("dslbench.report.figures.write_all", lambda *_: None)


@pytest.fixture
def on_a_gpu(monkeypatch, offline):
    """What a call of `run` would request beside a GPU."""
    monkeypatch.setattr("dslbench.measure.devices.choose", lambda name: "cuda")
    return lambda *call: requested(cli.parse(["run", *call]))
