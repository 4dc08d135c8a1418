"""`results.json`: every run into a folder, and the newest record of each case."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dslbench.errors import UsageError
from dslbench.results.folder import write_whole
from dslbench.results.provenance import Environment, Run
from dslbench.results.records import AnyRecord, Model, Record

SCHEMA_VERSION = 1
FILE_NAME = "results.json"

AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    superseded: list[dict[str, Any]] = field(default_factory=list)
    """The earlier records of cases that were run again, as stored. No table shows them."""

    @classmethod
    def load(cls, path: Path, types: Mapping[str, type[Record]]) -> "Results":
        """From the file, or from its folder. `types` are the experiments' own, by their names."""
        path = path if path.is_file() else path / FILE_NAME
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        except ValueError as error:
            raise UsageError(f"{path} is not valid JSON: {error}") from error
        match stored:
            case {"schema_version": int(version)} if version > SCHEMA_VERSION:
                ours = f"this dslbench reads up to {SCHEMA_VERSION}"
                raise UsageError(f"{path} has schema version {version}, and {ours}; upgrade it")
            case {"schema_version": int(), "runs": [_, *_] as listed, "records": dict(records)}:
                runs = [_read(Run, run, f"{path}: runs[{at}]") for at, run in enumerate(listed)]
                if not isinstance(superseded := stored.get("superseded", []), list):
                    raise UsageError(f"{path}: superseded must be a list of records")
                typed = {k: _record(v, types, runs, f"{path}: {k}") for k, v in records.items()}
                return cls(runs, typed, superseded)
        raise UsageError(f"{path} is not a results file: it needs schema_version, runs and records")

    def save(self, folder: Path) -> None:
        write_whole(folder / FILE_NAME, self.text())

    def text(self) -> str:
        stored = {
            "schema_version": SCHEMA_VERSION,
            "runs": [run.stored() for run in self.runs],
            "records": {key: record.stored() for key, record in self.records.items()},
            "superseded": self.superseded,
        }
        return json.dumps(stored, allow_nan=False) + "\n"

    def begin_run(self, run: Run) -> None:
        """Records that are added from now on belong to `run`."""
        if self.runs and run.environment.hardware != self.environment.hardware:
            raise UsageError(
                f"the output folder holds results from {self.environment.hardware}, which "
                f"cannot share a table with {run.environment.hardware}; choose another --output-dir"
            )
        self.runs.append(run)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if earlier := self.records.get(record.key):
                self.superseded.append(earlier.stored())
            self.records[record.key] = record.but(run=len(self.runs) - 1)

    def of(self, kind: type[AnyRecord]) -> list[AnyRecord]:
        return [record for _, record in sorted(self.records.items()) if isinstance(record, kind)]

    def behind(self, records: Iterable[Record]) -> list[Run]:
        """The runs of `records`, the newest first."""
        places = {record.run for record in records} or {len(self.runs) - 1}
        return [self.runs[place] for place in sorted(places, reverse=True)]

    @property
    def newest(self) -> list[Record]:
        """The last run's records."""
        return [record for record in self.records.values() if record.run == len(self.runs) - 1]

    @property
    def environment(self) -> Environment:
        return self.runs[-1].environment

    @property
    def interpreted(self) -> bool:
        return self.environment.timer == "interpreter"

    @property
    def where(self) -> str:
        return "Triton's interpreter" if self.interpreted else self.environment.hardware


def _record(stored: Any, types: Mapping[str, type[Record]], runs: list[Run], where: str) -> Record:
    record = _read(Record, stored, where)
    record = _read(types.get(record.experiment, Record), stored, where)
    if record.run is not None and record.run not in range(len(runs)):
        raise UsageError(f"{where} names run {record.run}, and the file has {len(runs)}")
    if lacking := record.lacking(runs[record.run or 0].environment.timer):
        raise UsageError(f"{where} lacks {lacking[0]!r}")
    return record


def _read(kind: type[AnyModel], stored: Any, where: str) -> AnyModel:
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            raise UsageError(f"{where} lacks {name!r}") from error
        found = f"{name or 'it'} holds {fault['input']!r:.80}"
        raise UsageError(f"{where}: {found}. {fault['msg']}") from error
