import pytest
import torch

import ops
from dslbench.cases import all_cases
from dslbench.checking import Checker, tensors_of
from dslbench.results import PAPER, SIZES
from tests.support import DEVICE, DSLS

OTHERS = [case for size in SIZES if size != PAPER for case in all_cases(size).values()]


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: f"{case.size}-{case.operator}")
@pytest.mark.parametrize("name", DSLS)
def test_a_case_off_the_paper_sizes_is_a_valid_call(name, case):
    dtype = getattr(torch, case.dtype)
    inputs = case.inputs(case.quick, dtype, DEVICE)
    checker = Checker(case.operator, inputs, case.options, dtype in case.stacked_roundings)
    checker.run(ops.get_backend(name).operators[case.operator])


def test_no_two_cases_share_a_name():
    cases = [*all_cases().values(), *OTHERS]
    assert len({(case.task(case.full), case.dtype) for case in cases}) == len(cases)


def test_the_bytes_count_every_output_in_the_inputs_dtype():
    case, shape = all_cases()["fused_add_rms_norm"], (2, 3, 5)
    inputs = case.inputs(shape, torch.bfloat16, DEVICE)
    outputs = tensors_of(Checker(case.operator, inputs).reference)
    assert case.least_bytes(shape, inputs, outputs) == 2 * (4 * 30 + 5)
