"""The published results, and the pages that are written from them."""

import itertools
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from pypdfium2 import PdfDocument

from docs.generate import ON_AN_H200, PUBLISHED, pages
from dslbench.cli import main
from dslbench.experiments import chapters, default_experiments, load_results
from dslbench.report.comparison import Comparison
from dslbench.report.recipe import SCRIPT, recipe
from tests.support import LANGUAGES, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_one_clean_run_has_every_experiment_and_no_check_failed():
    results = load_results(PUBLISHED)
    (run,), records = results.runs, results.records.values()
    assert {record.experiment for record in records} == set(default_experiments())
    lacking = {"cuda", "gluon", "helion", "liger", "tilelang"}
    assert {r.backend for r in records if r.status == "unsupported"} == lacking
    assert {r.status for r in records} == {"ok", "unsupported"}
    assert (run.warnings, run.environment.git.dirty) == ([], False)


def test_the_file_has_the_code_size_of_every_language_that_it_times():
    records = [one for one in load_results(PUBLISHED).records.values() if one.variant == "plain"]
    counted = {one.backend for one in records if one.experiment == "code"}
    assert counted == {one.backend for one in records}


@pytest.mark.parametrize("file", sorted(ROOT.glob("docs/*/*.json")), ids=lambda file: file.name)
def test_the_runs_can_be_repeated_on_another_machine(file):
    assert not re.search(r"[ '=]/\w", recipe(load_results(file))[SCRIPT])


@pytest.mark.thorough
def test_a_fresh_checkout_rebuilds_the_published_report(tmp_path, monkeypatch, no_pdf):
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "H100" in (tmp_path / "results/h100/report.md").read_text("utf-8")
    figures = map(PdfDocument, tmp_path.glob("results/h100/*.pdf"))
    text = " ".join(figure[0].get_textpage().get_text_range() for figure in figures)
    assert "10M" in text
    assert "$" not in text
    for path in tmp_path.glob("results/h100/*.png"):
        shades = np.array(Image.open(path).convert("L"))
        assert min(shades[:, [0, -1]].min(), shades[[0, -1]].min()) > 200, f"{path.name} is cut off"
    gather = PdfDocument(next(tmp_path.glob("results/h100/gather_speedups*.pdf")))
    legend = gather[0].get_textpage().get_text_range()
    assert ("TileLang" in legend, "Gluon" in legend) == (True, False)


@pytest.mark.skipif(not {"cuda", "helion"} <= {*LANGUAGES}, reason="needs the extras")
def test_the_generated_pages_are_current():
    texts, drawings = pages()
    for path, text in texts.items():
        assert path.read_text("utf-8").splitlines() == text.splitlines(), "run `make docs`"
    assert {path.stem for path in PUBLISHED.glob("*.png")} == drawings.keys()


def test_two_runs_of_the_same_code_call_few_cases_changed():
    runs = (load_results(PUBLISHED / f"{name}.json") for name in ("first", "repeat"))
    comparison = Comparison(*runs, chapters())
    changed = [change for change in comparison.changes if change.verdict]
    assert not comparison.differences
    assert len(changed) <= len(comparison.changes) / 20


def test_every_task_passed_on_the_h200_and_no_ranking_of_means_is_reversed():
    comparison = Comparison(load_results(PUBLISHED), load_results(ON_AN_H200), chapters())
    assert (len(comparison.changes), comparison.lost) == (10 * (6 * 2 + 2), [])
    of_means = [ranking.verdict for ranking in comparison.rankings if ranking.duel.covered]
    assert "holds" in of_means
    assert "reversed" not in of_means


def anchors(page):
    tokens = itertools.pairwise(MarkdownIt().parse(page.read_text("utf-8")))
    titles = (title.content for before, title in tokens if before.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    spans = (span for block in blocks for span in block.children or ())
    for link in filter(None, (span.attrGet("href") or span.attrGet("src") for span in spans)):
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
