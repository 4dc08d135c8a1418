"""`results.json`: every run into a folder, and the newest record of each case."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dslbench.errors import UsageError
from dslbench.folder import write_whole
from dslbench.schema import check_record, check_run

SCHEMA_VERSION = 1
FILE_NAME = "results.json"
STOCK = "stock"
"""Stands for the backend in the records of a model that is left as it was loaded."""
DENSE = "dense"
"""Stands for the backend in the records of PyTorch's dense counterpart of a sparse case."""
FLASH = "flash"
"""The same for PyTorch's attention, held to its FlashAttention-2 back end."""
LOOP = "loop"
"""The same for PyTorch with a loop over experts in place of its grouped product."""
YARDSTICKS = (DENSE, FLASH, LOOP)

FAILED, OUT_OF_MEMORY = "failed", "out of memory"
FORWARD, BACKWARD = DIRECTIONS = ("forward", "backward")
DTYPES = ("float16", "bfloat16", "float32")
PAPER = "paper"
SIZES = (PAPER, "prefill", "decode", "odd")
DECODER, TRANSFORMERS = LOOPS = ("decoder", "transformers")
MOE_PARTS = ("forward", "dx", "dw", "block_forward", "block_backward")
SORTED, FUSED = LAYOUTS = ("sorted", "fused")
EVEN, SKEWED = ROUTINGS = ("even", "skewed")

Record = dict[str, Any]

# The fields that tell one record from another, as far as its experiment has them.
_IDENTITY = (
    "experiment",
    "task",
    "operator",
    "shape",
    "model",
    "dtype",
    "max_new_tokens",
    "loop",
    "active",
    "d_model",
    "seed",
    "tokens",
    "part",
    "layout",
    "routing",
    "backend",
    "variant",
)


def key_of(record: Record) -> str:
    return "/".join(str(record[name]) for name in _IDENTITY if name in record)


def entry_key(record: Record) -> str:
    """A key that holds from the plan on: a worker may yet choose another `loop`."""
    return key_of({name: value for name, value in record.items() if name != "loop"})


def row_name(operator: str, direction: str) -> str:
    """A record's `operator`, such as `mm` or `mm_backward`."""
    return operator if direction == FORWARD else f"{operator}_{BACKWARD}"


def split_name(name: str) -> tuple[str, str]:
    """The operator and the direction of a `row_name`."""
    operator = name.removesuffix(f"_{BACKWARD}")
    return operator, FORWARD if operator == name else BACKWARD


def passed(record: Record | None) -> bool:
    return record is not None and record["status"] == "ok"


def faulty(record: Record) -> bool:
    return record["status"] in (FAILED, OUT_OF_MEMORY)


def memory_bound(record: Record) -> bool:
    """Whether, at the ceilings, moving its bytes takes longer than its arithmetic."""
    ceilings = record["ceilings"]
    moving = record["bytes"] / ceilings["bytes_per_second"]
    return moving > record["flops"] / ceilings["flops_per_second"]


@dataclass
class Results:
    runs: list[dict[str, Any]] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    superseded: list[Record] = field(default_factory=list)
    """The earlier records of cases that were run again. No table shows them."""

    @classmethod
    def load(cls, path: Path) -> "Results":
        """From the file, or from its folder."""
        path = path if path.is_file() else path / FILE_NAME
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        except ValueError as error:
            raise UsageError(f"{path} is not valid JSON: {error}") from error
        match stored:
            case {"schema_version": int(version)} if version > SCHEMA_VERSION:
                raise UsageError(
                    f"{path} has schema version {version}, and this dslbench reads up to "
                    f"{SCHEMA_VERSION}; upgrade it"
                )
            case {"schema_version": int(), "runs": [_, *_] as runs, "records": dict(records)}:
                for place, run in enumerate(runs):
                    check_run(run, f"{path}: runs[{place}]")
                for key, record in records.items():
                    check_record(record, list(runs), YARDSTICKS, f"{path}: {key}")
                if not isinstance(superseded := stored.get("superseded", []), list):
                    raise UsageError(f"{path}: superseded must be a list of records")
                return cls(list(runs), records, superseded)
        raise UsageError(f"{path} is not a results file: it needs schema_version, runs and records")

    def save(self, folder: Path) -> None:
        stored = {"schema_version": SCHEMA_VERSION, "runs": self.runs, "records": self.records}
        stored["superseded"] = self.superseded
        write_whole(folder / FILE_NAME, json.dumps(stored, allow_nan=False) + "\n")

    def begin_run(self, run: dict[str, Any]) -> None:
        """Records that are added from now on belong to `run`."""
        hardware = run["environment"]["hardware"]
        if self.runs and hardware != self.environment["hardware"]:
            raise UsageError(
                f"the output folder holds results from {self.environment['hardware']}, which "
                f"cannot share a table with {hardware}; choose another --output-dir"
            )
        self.runs.append(run)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if earlier := self.records.get(key := key_of(record)):
                self.superseded.append(earlier)
            self.records[key] = record | {"run": len(self.runs) - 1}

    def of(self, experiment: str) -> list[Record]:
        records = (record for _, record in sorted(self.records.items()))
        return [record for record in records if record["experiment"] == experiment]

    @property
    def newest(self) -> list[Record]:
        """The last run's records."""
        return [record for record in self.records.values() if record["run"] == len(self.runs) - 1]

    @property
    def environment(self) -> Mapping[str, Any]:
        return self.runs[-1]["environment"]

    @property
    def interpreted(self) -> bool:
        return self.environment["timer"] == "interpreter"

    @property
    def where(self) -> str:
        return "Triton's interpreter" if self.interpreted else self.environment["hardware"]
