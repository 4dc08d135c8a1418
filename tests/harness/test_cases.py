import inspect
import itertools

import pytest
import torch

import ops
from dslbench.cases.catalog import all_cases
from dslbench.cases.edges import EDGES
from dslbench.measure.checker import Checker, tensors_of
from dslbench.measure.trials import checker_for
from dslbench.results.names import DIRECTIONS, PAPER, SIZES
from ops.shared.binding.catalog import module_of
from tests.support import DEVICE, LANGUAGES

CASES = [
    case for kind in itertools.product(SIZES, DIRECTIONS) for case in all_cases(*kind).values()
]
OTHERS = [
    pytest.param(case, marks=[pytest.mark.thorough] * bool(case.call))
    for case in CASES
    if case.size != PAPER
]


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: f"{case.call or case.size}-{case.name}")
@pytest.mark.parametrize("name", LANGUAGES)
def test_a_case_off_the_paper_sizes_is_a_valid_call(name, case):
    checker = checker_for(case, case.quick, getattr(torch, case.dtype), DEVICE)
    checker.run(ops.get_backend(name).operators[case.operator])


def test_no_two_cases_share_a_name():
    assert len({(case.task(case.full), case.dtype) for case in CASES}) == len(CASES)


def test_the_bytes_count_every_output_in_the_inputs_dtype():
    case, shape = all_cases()["fused_add_rms_norm"], (2, 3, 5)
    inputs = case.inputs(shape, torch.bfloat16, DEVICE)
    outputs = tensors_of(Checker(case.operator, inputs).reference)
    assert case.moved_bytes(shape, 2, inputs, outputs) == 2 * (4 * 30 + 5)


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_the_trials_vary_every_argument(case):
    """Each takes two values, or one that is not its default. A tensor's value is its shape."""
    signature = inspect.signature(module_of(case.operator).check)
    edges = [edge.of(case, torch.float16, DEVICE) for edge in EDGES if edge.operator == case.name]
    calls = [(case, case.quick), (case, (1, *case.quick[1:])), *((edge, ()) for edge in edges)]
    values = {name: set() for name in signature.parameters}
    for one, shape in calls:
        bound = signature.bind(*one.inputs(shape, torch.float16, DEVICE), **one.options)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            values[name].add("a tensor" if torch.is_tensor(value) else repr(value))
    # The checker itself changes a required tensor's values between calls.
    required = {name for name, one in signature.parameters.items() if one.default is one.empty}
    fixed = {name for name, seen in values.items() if len(seen) == 1}
    assert {name for name in fixed if name not in required or values[name] != {"a tensor"}} == set()
