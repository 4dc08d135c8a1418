"""The whole report, and what an author may choose of it."""

import csv
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from dslbench.cli import main
from dslbench.experiments import load_results
from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.anatomy import escapes, with_parts
from dslbench.experiments.code.command import count
from dslbench.experiments.code.listings import listings
from dslbench.experiments.code.ranking import ranking_tables
from dslbench.experiments.code.sizes import code_sets
from dslbench.experiments.compile import CompileRecord
from dslbench.experiments.ops import OperatorRecord
from dslbench.experiments.ops.ratios import ratio_tables
from dslbench.experiments.ops.report import Report
from dslbench.experiments.ops.scatter import _rates, _sizes_and_speeds
from dslbench.report import bars, markdown
from dslbench.report.choices import Choices
from dslbench.report.fitting import Page
from dslbench.report.latex import table_file
from dslbench.report.paper import Paper
from dslbench.report.statistics import ratio_of
from dslbench.report.style import Style
from dslbench.report.tables import Table
from dslbench.report.text import Bold, Number, raised
from tests.harness.reading import macros, needs_latex, row, typeset, write_report
from tests.harness.samples import HOSTILE, RUN, gpu_results, operator_record
from tests.support import ROOT


@pytest.fixture
def results():
    made = gpu_results()
    made.add(count(["mm", "silu"], ["forward"], ["ninetoothed", "triton"]).records.values())
    kernel = {"name": "k", "warps": 4, "registers": 171, "spill_bytes": 8, "shared_bytes": 2048}
    case = {"operator": "mm", "dtype": "float16", "backend": "triton", "variant": "plain"}
    compiled = {"status": "ok", "target": "sm_90", "compiled": [kernel, kernel | {"registers": 9}]}
    made.add([CompileRecord(**case, **compiled, label="Triton")])
    return made


@pytest.fixture
def report(results, tmp_path, text_only):
    """Run the command, and return its tables."""

    def report(*options):
        results.save(tmp_path)
        assert main(["report", str(tmp_path), "--output-dir", str(tmp_path / "out"), *options]) == 0
        return "".join(path.read_text() for path in sorted(tmp_path.glob("out/tables/*")))

    return report


def test_the_summary_and_the_macros(report, results, tmp_path):
    tables = report()
    mm, silu = (
        results.records[f"code/{name}/ninetoothed/tuned"].net.tokens
        / results.records[f"code/{name}/triton/tuned"].net.tokens
        for name in ("mm", "silu")
    )
    size = f"{(mm * silu) ** 0.5:.2f}"
    means = ["NineToothed", r"$\approx$1.00 [1.00, 1.00]", "--", "0.50", size]
    assert row(tables, "summary", r"\textbf{forward, paper, float16, tuned: 2 core}") == means
    assert row(tables, "summary", "mm, silu") == [
        "Triton",
        "2.00 [2.00, 2.00]",
        "--",
        "1.00",
        "1.00",
    ]
    assert row(tables, "resources", "mm")[1] == "171 / 8 / 2"
    found = macros(tmp_path / "out")
    assert found["dslCodeSizeNinetoothedTunedCore"] == size
    assert found["dslSpeedupTritonTunedCore"] == found["dslSpeedupTritonTunedCoreHigh"] == "2.00"
    assert (found["dslSpeedupTritonTunedCoreCases"], found["dslHardware"]) == ("2", "Some GPU")
    assert found["dslSpeedupNinetoothedTunedMm"] == "0.50"
    assert found["dslTokensPerSecondTritonModelAtOneTwoEight"] == "64.0"
    assert found["dslTokensTritonPlain"] == row(tables, "ranking-plain", "Tokens &")[1]


def test_a_mean_says_which_cases_it_covers_and_a_lost_case_why(report, results):
    results.add([operator_record("mm", "triton", "tuned", 1).but(status="out of memory")])
    tables = report()
    assert row(tables, "ratios-tuned", "mm")[3] == r"\emph{out of memory}"
    assert "tuned: 1 of 2} & NineToothed & 2.00 [2.00, 2.00]" in tables
    assert row(tables, "summary", "silu &")[:2] == ["Triton", "4.00 [4.00, 4.00]"]
    assert "The 1 of 2: silu." in tables


def test_operators_and_backends_are_chosen_and_ordered(report):
    tables = report("--ops", "silu", "mm", "--backends", "torch", "triton")
    times = tables[tables.index("tab:times") :]
    assert times.index("silu &") < times.index("mm &")
    assert row(tables, "times", "mm")[1:] == [
        r"\textbf{100.0}",
        "150.0",
        "300.0",
        r"\textbf{100.0}",
    ]
    assert "NineToothed" not in tables


def test_another_baseline(report, tmp_path):
    tables = report("--baseline", "triton", "--ops", "silu")
    assert "speed-up over Triton" in tables
    assert row(tables, "summary", r"\textbf{forward")[:2] == ["NineToothed", "0.50 [0.50, 0.50]"]
    assert row(tables, "summary", "silu")[:2] == ["PyTorch", "0.25 [0.25, 0.25]"]
    assert macros(tmp_path / "out")["dslSpeedupTorchTunedCore"] == "0.25"


def test_a_renamed_backend_is_named_nowhere(report, results, tmp_path):
    results.runs = [RUN.but(environment=RUN.environment.but(packages={"ninetoothed": "1"}))]
    results.add([results.of(OperatorRecord)[0].but(status="failed", reason="ninetoothed broke")])
    assert "DSL A" in report("--rename", "ninetoothed=DSL A")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    old = re.compile(r"ninetoothed|\bntl\b", re.IGNORECASE)
    assert not [path for path in files if old.search(f"{path} {path.read_text()}")]
    assert "Leaves the tiling model" in (tmp_path / "out/report.md").read_text()
    assert load_results(tmp_path) == results


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("--ops fft", "operator 'fft'; choose from mm, silu"),
        ("--rename cuda=X", "backend 'cuda'"),
        ("--rename triton=NineToothed", "two backends one name"),
        ("--baseline triton --backends torch", "baseline 'triton'; choose from torch"),
        ("--column-width 3.3", "such as 3.3in"),
    ],
)
def test_a_wrong_choice(call, message, results, tmp_path, capsys):
    results.save(tmp_path)
    assert main(["report", str(tmp_path), *call.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_users_text_stays_text_in_markdown_and_csv(report, tmp_path):
    report("--rename", f"triton={HOSTILE}")
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = page.parse((tmp_path / "out/report.md").read_text())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [("text", HOSTILE)] in [[(c.type, c.content) for c in cell] for cell in cells]
    header = next(csv.reader((tmp_path / "out/microbenchmark_data.csv").read_text().splitlines()))
    assert header[2] == f"'{HOSTILE}"
    for text in ("1. one", "- two", "+ three"):
        assert page.render(markdown.paragraph(text)) == f"<p>{text}</p>\n"


def test_one_table_of_values_in_latex_and_in_markdown():
    cells = ["a_b", Bold(Number(1, ".1f")), ratio_of((1.0, 1.0), (1.0, 1.0), paired=False), None]
    table = Table("t", "95%", ["x", ("µs", "y"), ("", ("d", raised(2))), "z"], [[cells]])
    assert markdown.grid(table).splitlines()[2:] == [
        "| x | µs<br>y | d<sup>2</sup> | z |",
        "| --- | --: | --: | --: |",
        "| a\\_b | **1.0** | ≈1.00<sup>†</sup> \\[1.00, 1.00\\] | \N{EN DASH} |",
    ]
    latex = table_file(table, Page())
    assert r"a\_b & \textbf{1.0} & $\approx$1.00$^{\dagger}$ [1.00, 1.00] & -- \\" in latex
    assert r"\caption{95\% $^{\dagger}$Measured in separate runs" in latex


def piece(source):
    return Piece(name=f"dsl.{source[4]}", source=source, helper=False)


def test_kernels_are_told_from_launch_code_and_their_escapes_counted():
    kernel = piece("def k(x):\n    y = x.source[ntl.program_id(0)] + x.source[0]\n    x.data_ptr()")
    host = [
        piece("def launch(x): x.data_ptr()"),
        piece("def f(x) -> int: x.source"),
        piece("SIZE = 1"),
    ]
    pieces = with_parts([*host, kernel])
    assert [one.part for one in pieces] == ["launch", "launch", "launch", "kernel"]
    assert escapes(pieces) == {"source": 2, "pointers": 1, "program ids": 1}


def test_the_ranking_table_names_the_metric_that_changes_the_order():
    plain, _ = code_sets(Paper(count(["add"], ["forward"], ["ninetoothed", "triton"])))
    (table,) = ranking_tables([plain])
    headline, with_runtime, *_ = table.rows  # NineToothed's runtime outweighs so small a kernel.
    assert [isinstance(cell, Bold) for cell in (*headline[1:3], *with_runtime[1:3])] == [1, 0, 0, 1]
    assert with_runtime[3:] == ["no", "0 of 1"]
    assert re.search("changes with: Tokens[;.]", table.caption)


def test_every_counted_piece_is_listed_once_beside_its_rivals(results):
    found = list(listings([*code_sets(Paper(results))], results.of(CompileRecord), "ninetoothed"))
    assert [listing.title for listing in found] == [
        "mm, plain",
        "mm, tuned",
        "silu, plain",
        "Runtimes",
    ]
    for place, dsl in enumerate(("ninetoothed", "triton")):
        text = "\n".join(
            line
            for listing in found
            for column in listing.columns[place : place + 1]
            for line in column
        )
        counted = (p for r in results.of(CodeRecord) if r.backend == dsl for p in r.counted)
        sources = list({p.name: p.source for p in counted}.values())
        assert all(text.count(f"\n{source}") == sources.count(source) for source in sources)
    first, second, *_ = found[0].text().splitlines()
    assert re.fullmatch(r"# NineToothed: \d+ tokens with helpers +\| # Triton: .*", first)
    assert "| # k: 171 registers, 8 bytes spilled, 2048 bytes shared" in second


def test_the_points_of_the_scatter_charts(results):
    report = Report(Paper(results))
    tokens = results.records["code/mm/triton/plain"].net.tokens
    points = _sizes_and_speeds(report.suites, report.sizes)
    assert sum(map(len, points.values())) == 2 * 2 * 2
    assert points["triton", "plain"]["mm"] == pytest.approx((tokens, 1 / 3))
    assert _rates(report.suites[0])["triton", "tuned"]["mm"] == pytest.approx((2000, 400))


def test_a_backend_keeps_its_look_and_no_two_share_one_in_grey(results):
    more = "helion", "liger", "cuda", "tilelang", "gluon", "mine", "yours", "torch-compiled"
    results.add(results.of(OperatorRecord)[0].but(backend=name, label=name) for name in more)
    looks = Style(Paper(results, Choices())).looks
    alone = Style(Paper(results, Choices(backends=["triton"], names={"triton": "B"}))).looks
    assert alone["b"] == looks["triton"]
    shown = [looks[name] for name in ("ninetoothed", "triton", "torch", *more)]
    assert [len({*part}) for part in zip(*shown, strict=True)] == [len(shown)] * 4


def test_each_row_of_bars_is_named_though_some_are_missing(results):
    series = [bars.Series("A", "triton", ["", 2]), bars.Series("B", "torch", [3, 4])]
    chart = bars.Chart("c", "Title", "Axis", ["first", "second"], series)
    (axes,) = bars.drawings([chart], Style(Paper(results)))["c"]().axes
    names = {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}
    values = [text for text in axes.texts if text.get_text()[0].isdigit()]
    assert [names[text.get_position()[1]] for text in values] == ["B", "A", "B"]


def test_the_ratios_grow_with_the_backends_and_not_with_their_pairs(results):
    own = [one for one in results.of(OperatorRecord) if one.backend == "triton"]
    results.add(one.but(backend=name, label=name) for name in "abcde" for one in own)
    report = Report(Paper(results))
    table, *_ = ratio_tables(report.suites[0], report.sizes)
    groups = [group for group, _ in table.titles if group.endswith("÷")]
    assert groups == ["best PyTorch ÷"] * 7 + ["Triton ÷"] * 6


@needs_latex
@pytest.mark.thorough
def test_the_report_is_typeset_with_embedded_outline_fonts(results, tmp_path):
    results.records["code/mm/triton/plain"].counted[0].source += "\n# \\end{verbatim} 中 \\x"
    write_report(results, tmp_path, Choices(names={"ninetoothed": HOSTILE.replace("中", "")}))
    assert (tmp_path / "report.pdf").exists()
    text = typeset(tmp_path, "report.tex")
    for fragment in ("Code size against speed", "Roofline", "Setup and method", "def mm_kernel("):
        assert fragment in text
    for figure in tmp_path.glob("*_*.pdf"):
        fonts = subprocess.check_output(["pdffonts", figure], text=True).splitlines()[2:]
        assert fonts
        assert all(re.search(r"TrueType +\S+ +yes", font) for font in fonts)


@needs_latex
@pytest.mark.parametrize(
    "page",
    [Page(), pytest.param(Page(columns=1), marks=pytest.mark.thorough)],
    ids=["spanning", "in one column"],
)
def test_every_table_fits_a_two_column_paper(page, tmp_path, text_only):
    write_report(load_results(ROOT / "docs/h100"), tmp_path, Choices(page=page))
    tables = sorted(tmp_path.glob("tables/*.tex"))
    needs = {table.read_text().partition("\n")[0].removeprefix("% Needs ") for table in tables}
    inputs = "".join(rf"\input{{{table.relative_to(tmp_path)}}}\clearpage" for table in tables)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[twocolumn]{{article}}{''.join(needs)}\input{{numbers}}"
        rf"\begin{{document}}Ours is \dslSpeedupTritonTunedCore.{inputs}\end{{document}}"
    )
    assert f"Ours is {macros(tmp_path)['dslSpeedupTritonTunedCore']}." in typeset(
        tmp_path, "paper.tex"
    )
