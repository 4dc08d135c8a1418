"""A backend's `ergonomics/`: its patches, and what it declares of its language."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dslbench.experiments.code.sources import Home
from dslbench.experiments.ergonomics import CHANGES, MISTAKES, patches

FOLDER, DECLARATIONS = "ergonomics", "declarations.toml"


Reasons = dict[str, Annotated[str, Field(min_length=1)]]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Escape(_Strict):
    pattern: re.Pattern[str]
    part: Literal["kernel", "launch"] = "kernel"


class Declarations(_Strict):
    cannot_be_written: Reasons = {}
    """By mistake, why."""
    cannot_be_expressed: Reasons = {}
    """By what is missing, why. So is `not_written`."""
    not_written: Reasons = {}
    escapes: dict[str, Escape] | None = None


def patch_of(backend: str, task: str) -> str | None:
    file = folder_of(backend) / f"{task}.patch"
    return patches.read(file) if file.is_file() else None


def declarations_of(backend: str) -> Declarations:
    file = folder_of(backend) / DECLARATIONS
    try:
        found = Declarations(**tomllib.loads(patches.read(file)) if file.is_file() else {})
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{file} is not valid TOML: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{file}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    for name in found.cannot_be_written:
        if name not in MISTAKES:
            raise ValueError(f"{file}: unknown mistake {name!r}; choose from {', '.join(MISTAKES)}")
        if patch_of(backend, name) is not None:
            raise ValueError(f"{file}: {name} cannot be written, and yet it has a patch")
    return found


def strays(backend: str) -> list[Path]:
    """The files that are never read, such as one with a misspelt name."""
    known = {DECLARATIONS, *(f"{task}.patch" for task in (*CHANGES, *MISTAKES))}
    return sorted(file for file in folder_of(backend).glob("[!.]*") if file.name not in known)


def folder_of(backend: str) -> Path:
    return Home.of_backend(backend).path / FOLDER
