"""What earlier releases have written opens whole. Never regenerate these files."""

import json

import pytest
import torch
import triton

import dslbench
from dslbench.experiments import load_results
from ops.shared.tuning import DEFAULT_BUDGET, cache
from tests.harness.reading import write_report
from tests.support import ROOT

FOLDER = ROOT / "tests/fixtures/schema-1"
EXPERIMENTS = {"code", "ops", "generate", "gather", "train", "sweep", "moe", "compile"}


def test_results_open_and_are_saved_with_nothing_lost(tmp_path):
    stored = json.loads((FOLDER / "results.json").read_bytes())
    load_results(FOLDER).save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_bytes()) == stored
    frame = dslbench.load(FOLDER)
    assert (len(frame), set(frame.experiment)) == (len(stored["records"]), EXPERIMENTS)


def test_results_give_a_report(tmp_path, text_only):
    write_report(load_results(FOLDER), tmp_path)
    page = (tmp_path / "report.md").read_text("utf-8")
    for title in ("Operators", "Generation", "Mixture of experts"):
        assert f"## {title}\n" in page
    assert "rms\\_norm" in (tmp_path / "code_evaluation.tex").read_text()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("tuning/*")), ids=lambda path: path.stem)
def test_a_search_is_found_again_where_it_was_made(path, monkeypatch):
    stored = json.loads(path.read_bytes())
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(FOLDER))
    monkeypatch.setattr(cache, "_source_digest", lambda module: stored["source"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: stored["gpu"])
    monkeypatch.setattr(triton, "__version__", stored["triton"])
    bucket = cache.Bucket(stored["kernel"], stored["sizes"], stored["kinds"])
    found = cache.Entry(bucket, stored["candidates"], DEFAULT_BUDGET).load()
    winner, _ = min(stored["trials"], key=lambda trial: trial[1])
    assert (found.config, found.candidates_tried) == (winner, len(stored["trials"]))
