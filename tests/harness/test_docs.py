"""The published times are those of `results.json`, and the code sizes those of the source."""

import itertools
import statistics

import pytest
from pypdfium2 import PdfDocument

from dslbench.cases.catalog import all_cases
from dslbench.cli import main
from dslbench.experiments import all_experiments, chapters, default_experiments, load_results
from dslbench.experiments.code.command import count
from dslbench.experiments.code.metrics import tokens_in
from dslbench.experiments.code.sizes import code_sets, counted_by_dsl, runtime_of
from dslbench.experiments.moe.report import words
from dslbench.experiments.ops.ratios import copy_beside, newest_copy
from dslbench.report.comparison import Comparison
from dslbench.report.paper import Paper
from dslbench.report.statistics import compare
from dslbench.results.names import DIRECTIONS, FORWARD, split_name
from dslbench.results.records import passed
from ops import BASELINE, TIERS
from tests.support import COMPLETE_DSLS, LANGUAGES, ROOT

SHOWN = [*COMPLETE_DSLS, "helion"]
SWEPT = [*COMPLETE_DSLS, "cuda"]
WITH_CUDA = [*SHOWN, "cuda"]
PAGE, README = ((ROOT / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))
DASH, TIMES = "\N{EN DASH}", "\N{MULTIPLICATION SIGN}"
ATTENTION_BACKWARD = "scaled_dot_product_attention_backward"


@pytest.fixture(scope="module")
def results():
    return load_results(ROOT / "docs/h100")


@pytest.fixture(scope="module")
def reports(results):
    paper = Paper(results)
    return {name: kind(paper) for name, kind in zip(all_experiments(), chapters(), strict=True)}


def rows(heading, *labels, page=PAGE):
    """What follows `labels` in each row under `heading` that starts with them."""
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    start = f"| {' | '.join(map(str, labels))} |"
    found = [line.removeprefix(start) for line in section.splitlines() if line.startswith(start)]
    assert found, f"{heading} has no row {start}"
    return [[cell.strip() for cell in line.split("|")[:-1]] for line in found]


def row(heading, *labels, page=PAGE):
    (only,) = rows(heading, *labels, page=page)
    return only


def headline(label, after=None):
    """A label such as "The same" counts only right `after` the row that it refers to."""
    lines = README.splitlines()
    if after:
        lines = [
            lines[1 + next(at for at, one in enumerate(lines) if one.startswith(f"| {after}"))]
        ]
    (line,) = (line for line in lines if line.startswith(f"| {label}"))
    return [cell.strip().removesuffix(TIMES) for cell in line.split("|")[2:-1]]


def microseconds(record):
    return f"{1e6 * record.seconds:.1f}" if passed(record) else DASH


def ratio(found):
    return f"{found.value:.2f}" if found else DASH


def tasks(reports, size="paper"):
    suites = (suite for suite in reports["ops"].suites if suite.size == size)
    return ((suite, task) for suite in suites for task in suite.tasks.values())


def test_every_experiment_is_there_and_no_check_failed(results):
    records = results.records.values()
    assert {record.experiment for record in records} >= set(default_experiments())
    assert {r.backend for r in records if r.status == "unsupported"} == {"cuda", "helion", "liger"}
    assert {r.status for r in records} == {"ok", "unsupported"}
    assert not any(run.warnings for run in results.runs)


@pytest.mark.thorough
def test_a_fresh_checkout_rebuilds_the_published_report(tmp_path, monkeypatch, no_pdf):
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "H100" in (tmp_path / "results/h100/report.md").read_text("utf-8")
    figures = map(PdfDocument, tmp_path.glob("results/h100/*.pdf"))
    text = " ".join(figure[0].get_textpage().get_text_range() for figure in figures)
    assert "10M" in text
    assert "$" not in text


def times(task, dsls):
    columns = [*itertools.product(dsls, TIERS), (BASELINE, "eager"), (BASELINE, "compiled")]
    return [microseconds(task.records.get(column)) for column in columns]


def test_the_operators_times(reports):
    for suite, task in tasks(reports):
        name = f"`{(operator := split_name(task.first.operator)[0])}`"
        if suite.direction != FORWARD:
            speedups = [ratio(task.ratio(BASELINE, dsl)) for dsl in SHOWN]
            assert row("Backward passes", name) == times(task, SHOWN) + speedups
        elif all_cases()[operator].sparse:
            dense = microseconds(task.of("dense"))
            assert row("Sparse operators", name) == [*times(task, WITH_CUDA), dense]
        elif suite.dtype == "float16":
            assert row("Dense operators", name)[1:] == times(task, WITH_CUDA)
        else:
            assert row("Operators of models", name)[1:] == times(task, SHOWN)


def test_the_calls_of_real_models(reports):
    speedups = []
    for _, task in tasks(reports, "models"):
        best = task.of(BASELINE)
        speedups.append([compare(best, task.of(dsl)).value for dsl in COMPLETE_DSLS])
        printed = row("Calls of real models", f"`{task.first.operator}`", task.first.call)
        assert printed == [microseconds(best), *(f"{one:.2f}" for one in speedups[-1])]
    for label, of in ("geometric mean", statistics.geometric_mean), ("the worst", min):
        figures = [f"{of(column):.2f}" for column in zip(*speedups, strict=True)]
        assert row("Calls of real models", label) == figures
        assert headline(f"{len(speedups)} calls of real models, tuned: {label}")[:2] == figures


def test_the_operators_against_a_copy_and_against_liger(reports):
    for _, task in tasks(reports):
        name = f"`{task.first.operator}`"
        if copy := newest_copy(task):
            ratios = (ratio(compare(copy_beside(r), r)) for r in map(task.of, [*SHOWN, BASELINE]))
            assert row("Against a copy", name) == [microseconds(copy), *ratios]
        if task.of("liger"):
            times = (microseconds(task.of(backend)) for backend in ("liger", "triton"))
            assert row("Against Liger Kernel", name) == [
                *times,
                ratio(task.ratio("liger", "triton")),
            ]


def code_rows(reports):
    """The lines of the README and of the page that come from the source."""

    def line(*cells):
        return f"| {' | '.join(map(str, cells))} |"

    def parts(tiers, dsls):
        records = (tier.get(dsl) for tier in tiers for dsl in dsls)
        return [f"{r.net.tokens} ({r.net.kernel_tokens})" if passed(r) else DASH for r in records]

    sets = list(code_sets(Paper(count([*all_cases()], DIRECTIONS, WITH_CUDA))))
    for direction, dsls in zip(DIRECTIONS, (WITH_CUDA, COMPLETE_DSLS), strict=True):
        tiers = [code for code in sets if code.direction == direction]
        for name in tiers[0].operators:
            yield line(f"`{name}`", *parts([code.operators[name] for code in tiers], dsls))
        totals = list(zip(*(code.totals for code in tiers), strict=True))
        for total in totals if direction == FORWARD else totals[:1]:
            lacking = [f"`{name}`" for name in tiers[0].operators if name not in total[0].operators]
            label = f"Total without {', '.join(lacking)}" if lacking else f"Total, {direction}"
            yield line(label, *parts([one.records for one in total], dsls))

    runtimes = {dsl: tokens_in(runtime_of(own)) for dsl, own in counted_by_dsl(sets).items()}
    yield line("Tokens of the runtime, which all operators share", *map(runtimes.get, WITH_CUDA))
    core = reports["ops"].suites[0].mean_speedups("tuned")[0].covered
    backward = list(sets[-1].operators)
    for tier in TIERS:
        for label, operators in (
            (f"Code size against Triton's, {tier} kernels", core),
            (f"Code size of the {len(backward)} backward passes, {tier}", backward),
        ):
            ratios = (sets[0].sizes.ratio(operators, dsl, tier) for dsl in WITH_CUDA)
            yield line(label, *(f"{one:.2f}{TIMES}" if one else DASH for one in ratios))


@pytest.mark.skipif(not {*WITH_CUDA} <= {*LANGUAGES}, reason="needs the extras")
def test_the_code_sizes(reports):
    printed = (README + PAGE).splitlines()
    assert [line for line in code_rows(reports) if line not in printed] == []


def test_the_headlines(reports):
    label = "Speed against the best of eager and compiled PyTorch, tuned"
    printed = {"tuned": headline(label), "plain": headline("The same, plain kernels", after=label)}
    for tier in TIERS:
        core = reports["ops"].suites[0].mean_speedups(tier)[0]
        means = [ratio(core.ratios[BASELINE, dsl]) for dsl in WITH_CUDA]
        assert row("Dense operators", f"ten core tasks, {tier}") == printed[tier] == means


def test_attentions_backward(reports):
    (task,) = (task for _, task in tasks(reports) if task.first.operator == ATTENTION_BACKWARD)
    for name, label in ("flash", "FlashAttention-2"), (BASELINE, "cuDNN, its default"):
        ratios = [ratio(task.ratio(name, dsl)) for dsl in COMPLETE_DSLS]
        assert row("Backward passes", label) == [microseconds(task.of(name)), *ratios]
    assert headline("Attention's backward, against PyTorch's default")[:2] == ratios


def test_the_mixtures_of_experts(reports):
    def figures(task, over, *more):
        times = (microseconds(task.of(name)) for name in (*COMPLETE_DSLS, BASELINE, *more))
        return [*times, *(ratio(task.ratio(over, dsl)) for dsl in COMPLETE_DSLS)]

    for device, elapsed in reports["moe"].runs:
        shape, tokens = (
            {"qwen3": "Qwen3", "llama4": "Llama 4"}[device.first.task],
            device.first.tokens,
        )
        for point, task in device.tasks.items() if tokens == 1024 else ():
            assert row("Mixture of experts", shape, *words(point)) == figures(task, BASELINE)
        for point in itertools.product(["block_forward", "block_backward"], ["fused"], ["even"]):
            printed = row("Mixture of experts", shape, words(point)[0], tokens)
            assert printed == figures(elapsed.tasks[point], "loop", "loop")
        if (shape, tokens) == ("Qwen3", 1024):
            label = "Qwen3's mixture of experts at 1024 tokens"
            printed = headline("The same, by device time", after=label), headline(label)
            for cells, run in zip(printed, (device, elapsed), strict=True):
                assert (
                    cells[:2] == figures(run.tasks["block_forward", "fused", "even"], BASELINE)[3:]
                )


def test_two_runs_of_the_same_code_call_few_cases_changed():
    runs = (load_results(ROOT / f"docs/h100/{name}.json") for name in ("first", "repeat"))
    comparison = Comparison(*runs, chapters())
    changed = [change for change in comparison.changes if change.verdict]
    assert not comparison.differences
    assert len(changed) <= len(comparison.changes) / 20
    assert f"calls {len(changed)} of {len(comparison.changes)} cases changed" in PAGE


def test_the_sweeps(reports):
    heading, operators = "The norm family's sweep", ["fused_add_rms_norm", "poly_norm"]
    for sweep in reports["sweep"].sweeps:
        first = 4 * DIRECTIONS.index(sweep.direction)
        for shape, task in zip(sweep.shapes, sweep.tasks.values(), strict=True):
            printed = rows(heading, shape)[operators.index(sweep.operator)][first : first + 4]
            assert printed == [microseconds(task.of(name)) for name in (*SWEPT, BASELINE)]
        means = [ratio(sweep.mean(dsl)) for dsl in SWEPT]
        assert row(heading, f"`{sweep.operator}`", sweep.direction) == means


def test_generation(reports):
    (run,) = reports["generate"].runs
    for record in (record for task in run.tasks.values() for record in task.records.values()):
        assert row("Generation", record.max_new_tokens, record.label) == [
            f"{record.tokens_per_second:.1f}",
            f"{1e3 * record.prefill_seconds:.1f}",
            f"{record.steps_per_second:.1f}",
            f"{record.bytes_per_second / 1e9:.0f} ({record.share_of_ceiling:.0%})",
            f"{record.peak_bytes / 1e9:.2f} (+{record.memory_overhead:.1%})",
            f"{record.startup_seconds:.1f}",
            f"{record.logits.error.rms:.3f}",
        ]
    names = *COMPLETE_DSLS, "cuda", "torch-compiled"
    *ours, cuda, compiled = (f"{run.tasks[128].of(name).tokens_per_second:.0f}" for name in names)
    label = "Tokens/s of an 8B Llama with random weights at batch 2"
    printed = headline(f"{label} (compiled PyTorch in the same loop: {compiled})")
    assert printed == [*ours, DASH, cuda]


def test_the_selective_mlp(reports):
    (mlp,) = reports["gather"].mlps
    for active, task in mlp.tasks.items():
        speedups = [ratio(task.ratio("dense", name)) for name in (*SWEPT, BASELINE)]
        assert row("Selective MLP", active, f"{active / mlp.neurons:.1%}") == speedups
    tenth = mlp.tasks[round(mlp.neurons / 10)]
    *ours, theirs = (tenth.ratio("dense", name) for name in (*SWEPT, BASELINE))
    label = "A selective MLP with a tenth of its neurons, against the dense MLP"
    printed = headline(f"{label} (PyTorch's own gather: {ratio(theirs)}")
    assert [cell for cell in printed if cell != DASH] == [f"{one.value:.1f}" for one in ours]


def test_training(reports):
    for run in reports["train"].runs:
        for (width, name), seeds in run.seeds.items():
            found = rows("Sparse training", run.recipe.sparse_layers, width)
            ((_, _, _, step, speedup, *losses),) = (
                one for one in found if one[1] == run.labels[name]
            )
            assert step == f"{1e3 * seeds[0].seconds:.2f}"
            assert speedup == f"{run.tasks[width].ratio('dense', name).value:.3f}"
            means = map(statistics.mean, zip(*(seed.final_losses for seed in seeds), strict=True))
            assert [loss.split()[0] for loss in losses] == [f"{mean:.3f}" for mean in means]
