"""What the report needs of a record, so that a damaged one is named when its file is read."""

import math
from collections.abc import Iterable

from dslbench.errors import UsageError

# The fields of every record of an experiment, those that it gains by passing, and by that on a GPU.
_FIELDS = {
    "code": ("operator variant", "counted metrics radon", ""),
    "compile": ("operator dtype variant", "target compiled", ""),
    "ops": (
        "task operator size dtype core variant",
        "samples error limits",
        "host_seconds first_call_seconds tuning flops bytes ceilings",
    ),
    "generate": (
        "model dtype random_weights max_new_tokens",
        "samples logits num_output_tokens",
        "",
    ),
    "gather": ("batch features neurons active dtype variant", "samples", "peak_bytes"),
    "sweep": ("operator axes shape dtype variant", "samples error", "peak_bytes"),
    "moe": ("task shape tokens part layout routing dtype variant", "elapsed_samples error", ""),
    "train": (
        "task recipe dtype d_model seed",
        "samples parameters active_share training_loss validation_steps validation_loss",
        "",
    ),
}
_TEXT = "experiment backend label status reason operator task size dtype variant model target"
_TIMES = "samples copy_samples elapsed_samples"
# These hold nothing but numbers, at any depth.
_NUMERIC = (
    "run samples error limits metrics logits ceilings flops bytes peak_bytes host_seconds "
    "first_call_seconds max_new_tokens num_output_tokens batch features neurons active d_model "
    "seed parameters active_share training_loss validation_steps validation_loss copy_samples "
    "startup_seconds prefill_seconds steps_per_second bytes_per_second share_of_ceiling "
    "weight_bytes cache_bytes step_bytes shape tokens elapsed_samples"
)


def check_run(run: dict, where: str) -> None:
    _require(run, ["environment"], where)
    _require(run["environment"], ["hardware", "timer", "collect_env"], where)


def check_record(record: dict, runs: list[dict], yardsticks: Iterable[str], where: str) -> None:
    _require(record, ["experiment", "backend", "label", "status", "run"], where)
    for name in _TEXT.split():
        if not isinstance(record.get(name, ""), str):
            raise UsageError(f"{where}: {name} holds {record[name]!r} in place of text")
    for name in _NUMERIC.split():
        _require_numbers(record.get(name, 0), f"{where}: {name}")
    if not isinstance(record["run"], int) or record["run"] not in range(len(runs)):
        raise UsageError(f"{where} names run {record['run']}, and the file has {len(runs)}")

    always, once_passed, on_a_gpu = _FIELDS.get(record["experiment"], ("", "", ""))
    _require(record, always.split(), where)
    if record["status"] == "ok":
        _require(record, once_passed.split(), where)
        timer = runs[record["run"]]["environment"]["timer"]
        if timer == "gpu" and record["backend"] not in yardsticks:  # Those need only their times.
            _require(record, on_a_gpu.split(), where)
    for name in record.keys() & _TIMES.split():
        if not _are_times(record[name]):
            raise UsageError(f"{where}: {name} must be rounds of times above 0")


def _are_times(rounds: object) -> bool:
    return isinstance(rounds, list) and all(
        isinstance(turn, list) and all(isinstance(t, int | float) and t > 0 for t in turn)
        for turn in rounds
    )


def _require(entry: object, names: Iterable[str], where: str) -> None:
    for name in names:
        if not isinstance(entry, dict) or name not in entry:
            raise UsageError(f"{where} lacks {name!r}")


def _require_numbers(value: object, where: str) -> None:
    if isinstance(value, (dict, list)) and value:
        for part in value.values() if isinstance(value, dict) else value:
            _require_numbers(part, where)
    elif not (isinstance(value, (int, float)) and math.isfinite(value)):
        raise UsageError(f"{where} holds {value!r} in place of a number")
