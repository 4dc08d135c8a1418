"""The plan, and the report of six languages on a GPU."""

import re

import pytest

import dslbench
from dslbench.experiments import load_results
from dslbench.experiments.ergonomics import (
    CHANGES,
    EDITED_LINE,
    EXPERIMENT,
    MISTAKES,
    OUTCOMES,
    ErgonomicsRecord,
)
from dslbench.experiments.ergonomics.reading import core_tasks
from dslbench.report.choices import Choices
from dslbench.results.store import Results
from tests.harness.reading import macros, needs_latex, row, typeset, write_report
from tests.harness.samples import RUN

LABELS = "CUDA C++", "Gluon", "Helion", "NineToothed", "TileLang", "Triton"
PATCH = "--- a/k.py\n+++ b/k.py\n@@ -1 +1 @@\n-import triton\n+x = '\\end{verbatim} ``` é'\n"
EDIT = {"patch": PATCH, "added": 100, "removed": 10, "places": 3}


def answers(scale):
    for task in CHANGES:
        yield {"question": "change", "task": task, "edit": EDIT, "samples": [[scale * 1e-4]] * 3}
    for place, task in enumerate(MISTAKES):
        reaction = {"outcome": OUTCOMES[place % 5], "note": "Because."}
        if place % 5 in (1, 2):
            where = EDITED_LINE * (place < 5)
            reaction["message"] = {"text": "In triton.", "length": 1000 * place, "points_to": where}
        yield {"question": "mistake", "task": task, "reaction": reaction, "edit": EDIT}
    for place, task in enumerate(core_tasks()):
        seconds = {"import_seconds": 2, "result_seconds": scale * (1, 4)[place % 2]}
        wait = seconds | {"at_once": 5, "compiles_sizes_in": task == "mm" and scale == 6}
        yield {"question": "wait", "task": task, "wait": wait}
    for tier, count in ("plain", 30), ("tuned", 120):
        names = {"tasks": 10, "whole": True, "used": [f"name_{n}" for n in range(count)]}
        yield {"question": "names", "variant": tier, "names": names}
        gaps = [{"what": f"{tier} bmm", "kind": "cannot be expressed", "why": "100% so."}]
        escapes = {"inline PTX": ["mm", "add"], "pointers": ["mm"]}
        limits = {"operators": 35, "escapes": escapes, "missing": gaps}
        yield {"question": "limits", "variant": tier, "limits": limits}


@pytest.fixture
def results():
    found = Results([RUN])
    for scale, label in enumerate(LABELS, start=1):
        own = {"backend": label.split()[0].lower(), "label": label, "status": "ok"}
        found.add(ErgonomicsRecord(**{"variant": "plain"} | own | one) for one in answers(scale))
    return found


def summary(folder, start):
    return row((folder / "tables/ergonomics.tex").read_text(), "ergonomics", start)


def test_the_sums(results, tmp_path, text_only):
    results.save(tmp_path)
    write_report(load_results(tmp_path), tmp_path)
    for start, value in {
        "Changes: tokens added": "500",
        "Changes: places touched": "15",
        "Changed kernels' time": "600",
        "Mistakes: cannot be written": "3",
        "Mistakes: silently wrong": "2",
        "Errors at an author's line": "2 of 4",
        "Characters of a message": "4000",
        "Import": "2.0",
        "First call": "12.0",
        "Tasks that compile sizes in": "1 of 10",
        "Names to learn, tuned": "120",
        "Operators that escape, plain": "2 of 35",
        "Gaps: cannot be expressed": "2",
    }.items():
        assert summary(tmp_path, start)[-1] == value
    assert r"{\dslErgonomicsSilentlyWrongTriton}{2}" in (tmp_path / "numbers.tex").read_text()
    page = (tmp_path / "report.md").read_text()
    for said in (
        "no user study",
        "model-labelled",
        "Triton in 1 of 10 (mm)",
        "+x = '",
        "In triton.",
    ):
        assert said in page
    assert "Gluon, cannot be expressed: plain bmm, tuned bmm. 100% so." in page
    frame = dslbench.load(tmp_path).query("backend == 'triton'")
    assert (frame.seconds.count(), frame.wait_result_seconds.max()) == (5, 24)


def test_a_sum_covers_the_same_tasks_for_everyone(results, tmp_path, text_only):
    def lose(key, status, **rest):
        results.add([results.records[key].but(status=status, samples=[], reaction=None, **rest)])

    lose("ergonomics/change/alibi/cuda/plain", "failed")
    lose("ergonomics/change/alibi/gluon/plain", "unsupported", edit=None)
    lose("ergonomics/mistake/odd_tile/cuda/plain", "unsupported")
    del results.records["ergonomics/wait/mm/cuda/plain"]
    write_report(results, tmp_path)
    assert summary(tmp_path, "Changes: tokens added")[:3] == ["--", "--", "500"]
    assert summary(tmp_path, "Mistakes: refused")[:2] == ["2", "2"]
    assert summary(tmp_path, "Mistakes: silently wrong")[:2] == ["--", "2"]
    assert summary(tmp_path, "First call")[:2] == ["--", "4.0"]
    page = (tmp_path / "report.md").read_text()
    assert "| ALiBi in attention | *failed* | *no patch* | 300.0 |" in page
    assert "| a tile of 48 | *not run* | harmless |" in page


def evaluation(results, folder):
    """Its text with the values of its macros, and its table."""
    write_report(results, folder)
    values, text = macros(folder), (folder / "paper/evaluation.tex").read_text()
    assert not re.search(r"\d", text.partition(r"\subsection")[2])
    text = re.sub(r"\\(dsl[A-Z]\w*)\{\}", lambda found: values[found[1]], text)
    return text.replace("\n", " "), (folder / "paper/tables/ergonomics.tex").read_text()


def test_the_papers_claims_and_its_table(results, tmp_path, text_only):
    text, table = evaluation(results, tmp_path)
    for said in (
        "no user study",
        "model-labelled",
        "changes is 500 tokens",
        "silently wrong is 2.",
        "ranges from 2.0 s (CUDA C++) to 12.0 s (Triton)",
        "a race may pass",
    ):
        assert said in text
    assert row(table, "dsl-ergonomics", "Triton") == ["500", "3", "2", "2", "12.0", "30"]
    assert r"\begin{table}" in table
    assert macros(tmp_path)["dslErgonomicsMistakes"] == "11"


def test_the_paper_claims_only_what_was_run_and_is_the_languages_own(results, tmp_path, text_only):
    kept = {k: one for k, one in results.records.items() if one.question == "change"}
    borrowing = kept["ergonomics/change/alibi/triton/plain"]
    results = Results([RUN], kept)
    results.add([borrowing.but(pytorch_ops=["mm"], edit=borrowing.edit.but(added=1))])
    text, table = evaluation(results, tmp_path)
    assert "changes is 500 tokens. In the" in text
    assert row(table, "dsl-ergonomics", "Triton") == [r"401$^{\ddagger}$"]
    assert not re.search("mistake|Wait|Names", table)


def test_a_blind_report_renames_patches_and_messages(results, tmp_path, text_only):
    write_report(results, tmp_path, Choices(names={"triton": "Theirs"}))
    page = (tmp_path / "report.md").read_text()
    assert "triton" not in page.partition("## Ergonomics")[2].lower()
    assert "-import theirs" in page


@needs_latex
def test_the_summing_table_fits_a_page(results, tmp_path, text_only):
    write_report(results, tmp_path)
    assert (tmp_path / "tables/ergonomics.tex").read_text().count(r"\begin{tabular}") == 1
    assert "Characters of a message" in typeset(tmp_path, "report.tex")
    assert "no user study" in typeset(tmp_path / "paper", "main.tex")


def test_the_plan(on_a_gpu):
    def planned(*call):
        jobs = on_a_gpu(
            "--experiments", "ergonomics", "--backends", "triton", "torch", *call
        ).plan()
        return [[(one.question, one.task) for one in job.entries] for job in jobs]

    patched, waits, read = planned()
    assert [task for _, task in patched] == [*CHANGES, *MISTAKES]
    assert (len(waits), len(read)) == (10, 4)
    narrowed = [[("change", "layer_norm")], [("wait", "rms_norm")], read]
    assert planned("--ops", "rms_norm", "swiglu") == narrowed
    assert planned("--quick")[1] == [("wait", "mm")]
    assert EXPERIMENT in on_a_gpu("--backends", "triton").experiments
