import itertools

import pytest
import torch

import ops
from dslbench.cases.catalog import all_cases
from dslbench.measure.checker import Checker, checker_for, tensors_of
from dslbench.results.names import DIRECTIONS, PAPER, SIZES
from tests.support import DEVICE, DSLS

CASES = [
    case for kind in itertools.product(SIZES, DIRECTIONS) for case in all_cases(*kind).values()
]
OTHERS = [case for case in CASES if case.size != PAPER]


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: f"{case.size}-{case.name}")
@pytest.mark.parametrize("name", DSLS)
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
