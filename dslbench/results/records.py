"""What every record holds. An experiment's own type adds its fields, and names its key."""

import statistics
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self, TypeGuard, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from dslbench.results.names import FAILED, OK, OUT_OF_MEMORY, YARDSTICKS, split_name

Rounds = Annotated[list[Annotated[list[PositiveFloat], Field(min_length=1)]], Field(min_length=1)]
"""Seconds, as a list for each round."""


# Defaults for a field that is None in the plan, and that a results file must have: always, once its
# record has passed, or once that has passed on a GPU. A yardstick needs only its times there.
ONCE_STORED: Any = Field(None, title="stored")
ONCE_PASSED: Any = Field(None, title="passed")
ON_A_GPU: Any = Field(None, title="gpu")


class Model(BaseModel):
    """It keeps the fields that it does not know, so that saving a file loses nothing of it."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def given(self) -> Iterator[tuple[str, Any]]:
        return ((name, value) for name, value in self if name in self.model_fields_set)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def scalars(self, prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in self:
            if isinstance(value, Model):
                yield from value.scalars(f"{prefix}{name}_")
            elif isinstance(value, str | int | float) and value != "":
                yield prefix + name, value


class Record(Model):
    """One backend's result of one case."""

    KEY: ClassVar[tuple[str, ...]] = ()
    """The fields that tell one case of the experiment from another."""
    CHOSEN_LATE: ClassVar[tuple[str, ...]] = ()
    """Those of them that a worker may yet change."""

    experiment: str
    backend: str = ONCE_STORED
    label: str = ONCE_STORED
    variant: str = ""
    status: str = ONCE_STORED
    reason: str = ""
    device: str = ""
    run: int = ONCE_STORED

    @property
    def key(self) -> str:
        return self._key(self.KEY)

    @property
    def planned_key(self) -> str:
        """A key that holds from the plan on."""
        return self._key(tuple(name for name in self.KEY if name not in self.CHOSEN_LATE))

    def _key(self, fields: tuple[str, ...]) -> str:
        parts = (str(getattr(self, name)) for name in ("experiment", *fields, "backend", "variant"))
        return "/".join(filter(None, parts))

    @property
    def title(self) -> str:
        """Its name in a table of all experiments."""
        return self.key

    @property
    def faulty(self) -> bool:
        return self.status in (FAILED, OUT_OF_MEMORY)

    def nicknames(self) -> set[str]:
        """What else its text calls its backend, such as `tl`. `--rename` replaces these too."""
        return set()

    def stored(self) -> dict[str, Any]:
        return {"experiment": self.experiment} | super().stored()

    def lacking(self, timer: str) -> list[str]:
        """The fields that a stored record with this status must have, and that this one has not."""
        on_gpu = timer == "gpu" and self.backend not in YARDSTICKS
        due = ("stored", "passed", "gpu")[: 2 + on_gpu if passed(self) else 1]
        fields = type(self).model_fields
        return [one for one in fields if fields[one].title in due and getattr(self, one) is None]

    def columns(self) -> dict[str, Any]:
        """Its row of a DataFrame."""
        lists = (name for name in self.KEY if isinstance(getattr(self, name), list))
        return dict(self.scalars()) | {name: tuple(getattr(self, name)) for name in lists}


class OfOperator(Record):
    operator: str
    """With `_backward` after it, for a backward."""

    def columns(self) -> dict[str, Any]:
        operator, direction = split_name(self.operator)
        return super().columns() | {"operator": operator, "direction": direction}


class Timed(Record):
    QUANTITY: ClassVar[str] = "device"
    """What `samples` are times of."""

    samples: Rounds = ONCE_PASSED
    elapsed_samples: Rounds = Field(default=[])
    copy_samples: Rounds = Field(default=[])
    by_elapsed_time: bool = False
    """Whether `samples` are by the wall clock, since PyTorch has no device time in this case."""
    device_samples: Rounds = Field(default=[])
    """Its own device times then, if it has any."""
    pytorch_ops: list[str] = Field(default=[])
    """The arithmetic that the backend hands to PyTorch."""

    @property
    def rounds(self) -> tuple[float, ...]:
        return tuple(map(statistics.median, self.samples))

    @property
    def seconds(self) -> float:
        """The median of the rounds' medians."""
        return statistics.median(self.rounds)

    @property
    def quantity(self) -> str:
        return "elapsed" if self.by_elapsed_time else self.QUANTITY

    def forget_times(self) -> None:
        for name in [
            one for one in self.model_fields_set if one.endswith(("samples", "host_seconds"))
        ]:
            setattr(self, name, type(self).model_fields[name].default)
            self.model_fields_set.remove(name)

    def clocks(self) -> dict[str, Rounds]:
        """The samples that count, by the column of their median."""
        found = {"": self.samples, "elapsed_": self.elapsed_samples, "copy_": self.copy_samples}
        found["device_"] = self.device_samples
        return {f"{kind}seconds": own for kind, own in found.items() if own and passed(self)}

    def columns(self) -> dict[str, Any]:
        medians = {name: self.but(samples=rounds).seconds for name, rounds in self.clocks().items()}
        return super().columns() | medians | {"pytorch_ops": " ".join(self.pytorch_ops)}


class Errors(Model):
    max: float
    rms: float


class Search(Model):
    """How the tuner chose a kernel's configuration."""

    kernel: str = ""
    config: dict[str, Any] = Field(default={})
    candidates_tried: int
    search_seconds: float
    from_cache: bool
    shipped: bool = False


class Contender(Timed):
    """A function that was checked, and then took turns at the timer with its rivals."""

    dtype: str
    compile_mode: str = "default"
    error: Errors = ONCE_PASSED
    limits: Errors | None = None
    first_call_seconds: float | None = None
    tuning: list[Search] = Field(default=[])
    allclose: dict[str, bool] = Field(default={})


AnyRecord = TypeVar("AnyRecord", bound=Record)


def passed(record: AnyRecord | None) -> TypeGuard[AnyRecord]:
    return record is not None and record.status == OK
