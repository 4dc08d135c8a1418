"""An experiment's options. Each field is a flag of `run`, such as `--gather-batch`."""

import argparse
import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from dslbench.options.values import positive


def option(
    default: Any,
    help: str,
    quick: Any = None,
    sort: bool = True,
    whole: Any = None,
    **argument: Any,
) -> Any:
    """`quick` is the default at the quick sizes, and `whole` in a run that names no experiments.

    The rest is for argparse, by default a count.
    """
    shown = [f"default: {_typed(default)}"] if default else []
    shown += [f"without --experiments: {_typed(whole)}"] if whole else []
    help += f" ({'; '.join(shown)})" if shown else ""
    argument = (argument or {"type": positive, "metavar": "N"}) | {"help": help}
    if isinstance(default, tuple):
        argument["nargs"] = "+"
    metadata = {"quick": default if quick is None else quick, "sort": sort, "argument": argument}
    metadata["whole"] = whole or default
    return dataclasses.field(default=default, metadata=metadata)


def _typed(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)


@dataclass(frozen=True)
class Options:
    PREFIXED: ClassVar[bool] = True
    """Whether the flags start with the experiment's name."""

    @classmethod
    def add_to(cls, parser: argparse.ArgumentParser, experiment: str = "", title: str = "") -> None:
        group = parser.add_argument_group(title or f"the {experiment} experiment")
        for field in dataclasses.fields(cls):
            flag = "--" + cls._name(experiment, field.name).replace("_", "-")
            group.add_argument(flag, **field.metadata["argument"])

    @classmethod
    def chosen(
        cls,
        given: argparse.Namespace,
        experiment: str = "",
        quick: bool = False,
        whole: bool = False,
    ) -> Self:
        values = {}
        for field in dataclasses.fields(cls):
            value = getattr(given, cls._name(experiment, field.name), None)
            if value is None:
                usual = field.metadata["whole"] if whole else field.default
                value = field.metadata["quick"] if quick else usual
            elif isinstance(value, list):
                value = tuple(sorted({*value}) if field.metadata["sort"] else dict.fromkeys(value))
            values[field.name] = value
        return cls(**values)

    @classmethod
    def _name(cls, experiment: str, field: str) -> str:
        return f"{experiment}_{field}" if cls.PREFIXED else field

    def on(self, device: str, memory_bytes: float, dtype: str | None) -> Self:
        """With the defaults that depend on the device, and on what fits it."""
        return self

    def stored(self, experiment: str) -> dict[str, Any]:
        """Its share of a run's `settings`."""
        values = dataclasses.asdict(self)
        return {experiment: values} if self.PREFIXED and values else values
