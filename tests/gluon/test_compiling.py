"""Gluon has no interpreter, so without a GPU its kernels are compiled for an H100 and read."""

import functools
from importlib import import_module
from typing import NamedTuple

import pytest
import torch
from triton import JITFunction
from triton.language import constexpr

import ops
from dslbench import cli
from dslbench.cases.catalog import all_cases, case_named
from dslbench.measure import limits, settings, trials
from dslbench.run.worker import Worker
from ops.shared import tuning
from ops.shared.machine import internals
from tests.support import ATTENTION

pytestmark = [pytest.mark.every_case, pytest.mark.xdist_group("gluon")]

TASKS = [case.name for case in all_cases().values() if case.core]
PRODUCTS = ["addmm", "bmm", "conv2d", "mm", ATTENTION]


class Machine(NamedTuple):
    """Counts of a kernel's instructions."""

    products: int
    waits: int
    wide_loads: int
    bulk_loads: int


def read(kernel):
    count = kernel.asm["sass"].count
    wide = count("LDG.E.128") + count("LDGSTS.E.BYPASS.128")
    return Machine(count("HGMMA"), count("WARPGROUP.DEPBAR"), wide, count("UTMALDG"))


def at_the_paper_size(task, tier):
    """The last kernel of what an H100 launches."""
    case = case_named(task)
    arguments = case.arguments(functools.partial(limits._blank, torch.float16), *case.full)
    chosen = tuning.forced(lambda tuner, arguments: tuner.expected(arguments, "H100"))
    with chosen, internals.held_to_limits() as kernels:
        ops.get_backend("gluon", tier).operators[task](*arguments)
    return read(kernels[-1])


def in_every_trial(task, tier):
    """The kernels that `dslbench check` would launch, but for a second 16-bit type."""
    case, function = case_named(task), ops.get_backend("gluon", tier).operators[task]
    groups = trials._calls(case, [torch.float16, torch.float32], "cpu", trials.Share())
    calls = (call for group in groups for call in group)
    checkers = [checker for _, make in calls if (checker := make())]
    with tuning.forced(tuning.likeliest), internals.held_to_limits() as kernels:
        for checker in checkers:
            function(*checker.args, **checker.kwargs)
        launches = len(kernels)
        for _ in tuning.each_candidate():
            function(*case.inputs(case.quick, torch.float16, "cpu"))
    return len(checkers), launches


def in_tf32(task):
    case = case_named(task)
    torch.backends.cuda.matmul.allow_tf32 = True
    with tuning.forced(tuning.likeliest), internals.held_to_limits() as kernels:
        ops.get_backend("gluon").operators[task](*case.inputs(case.quick, torch.float32, "cpu"))
    torch.backends.cuda.matmul.allow_tf32 = False
    return kernels[-1].asm["ptx"]


def constants_of_shared_functions():
    modules = "kernels.indexing", "kernels.tiles", "tuned.rings"
    members = (one for name in modules for one in vars(import_module(f"ops.gluon.{name}")).values())
    functions = [one for one in members if isinstance(one, JITFunction) and one.cache_key]
    used = (value for one in functions for value, _ in one.used_global_vals.values())
    return len(functions), [repr(value) for value in used if isinstance(value, constexpr)]


@pytest.fixture(scope="module")
def scope():
    return settings.choose_scope(cli.parse(["check", "--dtype", "bfloat16"]), "cpu")


@pytest.fixture(scope="module")
def compiler(scope):
    """A process that does not interpret, for a target."""
    workers = {}

    def call(*arguments, target="sm_90"):
        if target not in workers:
            workers[target] = Worker(scope, "cpu", timeout=600, target=target)
        return workers[target].call(*arguments)

    yield call
    for worker in workers.values():
        worker.stop()


@pytest.mark.parametrize("tier", [pytest.param("plain", marks=pytest.mark.thorough), "tuned"])
@pytest.mark.parametrize("task", TASKS)
def test_a_core_task_loads_widely_and_no_product_waits_for_the_last(task, tier, compiler):
    machine = compiler(at_the_paper_size, task, tier)
    if (task, tier) != ("rotary_position_embedding", "plain"):  # It reads every second feature.
        assert machine.wide_loads or machine.bulk_loads
    assert bool(machine.bulk_loads) == (tier == "tuned" and task in set(PRODUCTS) - {"conv2d"})
    if task in PRODUCTS:  # Where ptxas cannot follow an accumulator, it waits after each.
        assert 0 < machine.waits < machine.products


def test_no_cache_key_depends_on_the_order_of_compiling(compiler):
    functions, constants = compiler(constants_of_shared_functions)
    assert functions > 20
    assert constants == []


@pytest.mark.thorough
@pytest.mark.parametrize("tier", ops.TIERS)
@pytest.mark.parametrize("task", TASKS)
def test_every_trial_compiles(task, tier, compiler):
    calls, launches = compiler(in_every_trial, task, tier)
    assert launches >= calls - 1 > 5  # An empty call launches nothing.


@pytest.mark.thorough
@pytest.mark.parametrize("task", TASKS)
def test_every_bucket_has_candidates_that_fit(task, scope, compiler):
    made = compiler(limits.try_all, scope, trials.Subject(task, "gluon", "tuned"), trials.Share())
    assert {(trial.status, trial.reason) for trial in made} == {("ok", "")}


@pytest.mark.thorough
@pytest.mark.parametrize("task", PRODUCTS)
def test_float32_takes_the_tensor_cores_where_it_may(task, compiler):
    assert ".tf32.tf32" in compiler(in_tf32, task)


@pytest.mark.thorough
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("target", ["sm_80", "sm_100"])
def test_another_gpu_has_all_but_the_products(target, task, scope, compiler):
    subject = trials.Subject(task, "gluon", "tuned")
    made = compiler(limits.try_all, scope, subject, trials.Share(), target=target)
    expected = ("unsupported", "needs a Hopper GPU") if task in PRODUCTS else ("ok", "")
    assert {(trial.status, trial.reason) for trial in made} == {expected}
