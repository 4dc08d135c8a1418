"""The trials that our own backends have passed on a GPU, so that a later run need not repeat them.

An outsider's are never kept, since nothing says on which files its kernels depend.
"""

import contextlib
import hashlib
import json
from pathlib import Path

from pydantic import TypeAdapter

from dslbench.measure import backends
from dslbench.measure.settings import Scope
from dslbench.measure.trials import Subject, Trial
from dslbench.results.folder import write_whole
from dslbench.results.names import OK, UNSUPPORTED
from dslbench.results.provenance import Environment
from dslbench.run.environment import source_digest
from ops.shared import discovery
from ops.shared.tuning.cache import cache_folder

_TRIALS = TypeAdapter(list[Trial])


class Passes:
    def __init__(self, scope: Scope, environment: Environment) -> None:
        self._toolchains = environment.toolchains
        self._circumstances = [
            source_digest(),
            environment.python,
            environment.installed,
            environment.hardware,
            (environment.gpu or {}).get("driver_version"),
            scope.dtype,
            scope.tuning_budget,
        ]

    def of(self, subject: Subject) -> list[Trial]:
        """A missing or damaged file only costs new trials."""
        with contextlib.suppress(OSError, ValueError):
            if discovery.is_ours(subject.backend):
                return _TRIALS.validate_json(self._path(subject).read_bytes())
        return []

    def keep(self, subject: Subject, trials: list[Trial]) -> None:
        """Not if every call was declined, as for want of a compiler, which may yet come."""
        statuses = {trial.status for trial in trials}
        if discovery.is_ours(subject.backend) and statuses - {UNSUPPORTED} == {OK}:
            with contextlib.suppress(OSError):
                (path := self._path(subject)).parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, json.dumps([trial.stored() for trial in trials]))

    def _path(self, subject: Subject) -> Path:
        compiler = self._toolchains.get(backends.toolchain(subject.backend).name)
        digest = hashlib.sha256(json.dumps([*self._circumstances, compiler]).encode()).hexdigest()
        return cache_folder() / "trials" / f"{'-'.join(subject)}-{digest[:16]}.json"
