"""`LACKING` makes tests skip, so it must hold what the backends lack and nothing else."""

import pytest

import ops
from ops.shared.binding import parts
from ops.shared.binding.catalog import backward_parts
from tests.operators.calls import CALLS
from tests.support import COMPLETE_DSLS, DSLS, GPU_ONLY, LACKING

pytestmark = pytest.mark.every_case


def offered(name):
    """A DSL's operators, their backward passes and their tuned paths, spelled as in `LACKING`."""
    package = ops.package_of(name).__name__
    for operator in ops.get_backend(name).operators:
        yield operator
        if operator in parts.files(f"{package}.tuned"):
            yield f"tuned {operator}"
        needed = backward_parts(operator)
        if needed and all(parts.find(package, "plain", part) for part in needed):
            yield f"{operator}_backward"


def offered_by_any():
    return {need for name in DSLS for need in offered(name)}


@pytest.mark.parametrize("name", DSLS)
def test_a_dsl_lacks_what_is_listed_and_nothing_else(name):
    gaps = offered_by_any() - set(offered(name))
    # The lack of an operator implies that of its tuned path.
    implied = {f"tuned {operator}" for operator in gaps}
    assert gaps - implied == LACKING.get(name, set())


@pytest.mark.no_launch
@pytest.mark.parametrize("name", GPU_ONLY)
def test_one_with_tuned_paths_of_its_own_lacks_what_is_listed(name):
    gaps = {need for need in offered_by_any() - set(offered(name)) if "tuned " not in need}
    assert gaps == LACKING[name]


@pytest.mark.parametrize("name", COMPLETE_DSLS)
def test_a_complete_dsl_lacks_only_tuned_paths(name):
    assert all(need.startswith("tuned ") for need in LACKING.get(name, ()))


def test_every_tuned_path_has_a_call():
    called = {f"tuned {call.operator}" for call in CALLS if call.tier == "tuned"}
    assert called == {need for need in offered_by_any() if need.startswith("tuned ")}
