"""What `make test` runs, and what it leaves to `make test-all` and to the shares."""

import itertools
import re
from collections import Counter

import pytest

import ops
from dslbench.cases.catalog import all_cases
from ops.shared.binding.catalog import backward_parts
from tests.selection import SHARES
from tests.support import DSLS, DTYPES, lacks, python

FILES = {
    "forward": "tests/operators/test_contract.py",
    "backward": "tests/operators/test_backward.py",
}


@pytest.fixture(scope="module")
def listing():
    result = python("-m", "pytest", "--collect-only", "--quiet", *FILES.values())
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.xdist_group("listing")
@pytest.mark.parametrize("direction", FILES)
def test_the_fast_tests_check_every_operator_in_every_backend_and_tier(direction, listing):
    # pytest numbers the cases that have the same id.
    pattern = rf"{FILES[direction]}::test_matches_the_reference\[(.*?)\d*\]"
    fast = [case.split("-") for case in re.findall(pattern, listing)]
    for name in (*DSLS, ops.BASELINE):  # The others have folders of their own.
        wanted = operators(name, direction)
        own = [(dtype, tier, op) for dtype, by, tier, op in fast if by == name and op in wanted]
        assert {dtype for dtype, _, _ in own} == set(map(str, DTYPES)), name
        # With no tuned path, both tiers hold the very same function.
        checked = {ops.get_backend(name, tier).operators[operator] for _, tier, operator in own}
        for tier, operator in itertools.product(ops.TIERS, wanted):
            assert ops.get_backend(name, tier).operators[operator] in checked, (name, tier)


def operators(name, direction):
    present = [operator for operator in all_cases() if not lacks(name, operator)]
    if direction == "forward":
        return present
    return [one for one in present if backward_parts(one) and not lacks(name, f"{one}_backward")]


SUITE = """
import pytest

@pytest.mark.parametrize("name", ["helion", "ninetoothed", "triton", "torch"])
@pytest.mark.parametrize("operator", ["add", "mm", "grouped_gemm"])
def test_dsls(name, operator): ...

@pytest.mark.rotate("dtype")
@pytest.mark.parametrize("dtype", "abc")
@pytest.mark.parametrize("name", ["ninetoothed", "triton"])
@pytest.mark.parametrize("shape", [[1], [2], [3]], ids=str)
def test_dtypes(name, shape, dtype): ...

@pytest.mark.every_case
@pytest.mark.parametrize("name", ["ninetoothed", "triton"])
def test_whole(name): ...

@pytest.mark.parametrize("size", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_sizes(size): ...

@pytest.mark.thorough("helion", "ninetoothed")
@pytest.mark.parametrize("name", ["helion", "ninetoothed", "triton"])
@pytest.mark.parametrize("size", [1, 2])
def test_costly(name, size): ...

@pytest.mark.slow
def test_slow(): ...
"""


@pytest.fixture
def selected(pytester):
    pytester.makeini("[pytest]\nmarkers =\n every_case\n rotate\n slow\n thorough")
    pytester.makepyfile(SUITE)

    def selected(*options):
        _, recorder = pytester.inline_genitems("-p", "tests.selection", *options)
        return [item.name for item in recorder.getcall("pytest_collection_finish").session.items]

    return selected


def cases(names, test):
    return [name[len(test) + 1 : -1].split("-") for name in names if name.startswith(f"{test}[")]


def test_dsls_take_turns_but_not_at_what_they_lack_and_pytorch_always_runs(selected):
    fast = cases(selected(), "test_dsls")
    assert Counter(operator for operator, _ in fast) == {"add": 2, "mm": 2, "grouped_gemm": 2}
    assert Counter(name for _, name in fast)["torch"] == 3
    assert len({name for _, name in fast}) >= 3
    assert ["grouped_gemm", "helion"] not in fast


def test_a_mark_names_what_takes_turns_instead(selected):
    fast = selected()
    rotated = cases(fast, "test_dtypes")
    assert len({(shape, name) for shape, name, _ in rotated}) == len(rotated) == 6
    assert len({(name, dtype) for _, name, dtype in rotated}) == 6
    assert cases(fast, "test_whole") == [["ninetoothed"], ["triton"]]


def test_marked_tests_run_only_when_asked_for(selected):
    fast, everything = selected(), selected("--all")
    assert cases(fast, "test_sizes") == [["1"]]
    assert cases(fast, "test_costly") == [["1", "triton"], ["2", "triton"]]
    assert "test_slow" not in fast
    assert {"test_sizes[2]", "test_costly[1-helion]", "test_slow"} < set(everything)
    assert len(cases(everything, "test_dtypes")) == 3 * 2 * 3
    assert selected("-m", "slow") == ["test_slow"]


def test_a_keyword_narrows_the_fast_tests_and_changes_no_turn(selected):
    assert selected("-k", "triton") == [name for name in selected() if "triton" in name]


def test_the_shares_hold_each_of_the_other_tests_once(selected):
    shares = [selected("--share", str(seed)) for seed in range(SHARES)]
    dealt = [name for share in shares for name in share]
    assert sorted(dealt + selected()) == sorted(selected("--all"))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert selected("--share", str(5 * SHARES + 1)) == shares[1]
