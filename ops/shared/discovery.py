"""Where backends come from: the folders of `ops`, entry points, and what the user adds.

Finding one imports nothing.
"""

import functools
import importlib
import importlib.util
import pkgutil
import re
import sys
import warnings
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

GROUP = "dslbench.backends"
_OPS = Path(__file__).parents[1]
# Any later backend of ours gives way to a plug-in of its name, which may well be the older.
_FIRST_RELEASED = ("helion", "liger", "ninetoothed", "torch", "triton")


class Home(NamedTuple):
    package: str
    path: Path | None = None
    """Its folder or file. Python's own search finds an entry point's."""


_added: dict[str, Home] = {}


def homes() -> dict[str, Home]:
    return _installed() | _added


def added(name: str) -> bool:
    return name in _added


def is_ours(name: str) -> bool:
    """Whether the backend comes with this package."""
    return name in homes() and homes()[name] == Home(f"ops.{name}", _OPS / name)


def came_later(name: str) -> bool:
    """Whether the backend is one of ours that the first release did not have."""
    return is_ours(name) and name not in _FIRST_RELEASED


def add(path: Path) -> str:
    """Make a folder or a Python file a backend, and return its name."""
    path = path.resolve()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if path.is_file() and path.suffix != ".py":
        raise ValueError(f"{path} is neither a folder nor a Python file")
    name = path.name if path.is_dir() else path.stem
    # Never under its own name, which is often that of the DSL that it imports.
    home = Home("ops.added_" + re.sub(r"\W", "_", name), path)
    for other_name, other in homes().items():
        clashes = other != home and (other_name == name or other.package == home.package)
        if clashes and not came_later(name):
            raise ValueError(f"{path} has the name of the backend {other_name}; rename it")
    _added[name] = home
    return name


def load(home: Home) -> ModuleType:
    if home in _added.values() and home.path and home.package not in sys.modules:
        return import_path(home.package, home.path)
    return importlib.import_module(home.package)


def import_path(name: str, path: Path) -> ModuleType:
    """Import a file, or a folder with or without `__init__.py`, as the module `name`."""
    source = path / "__init__.py" if path.is_dir() else path
    spec = importlib.util.spec_from_file_location(name, source) if source.exists() else None
    spec = spec or ModuleSpec(name, None)
    if path.is_dir():
        spec.submodule_search_locations = [str(path)]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        if spec.loader:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@functools.cache
def unmet(home: Home) -> str | None:
    """What the `requirements.txt` in a backend's folder asks for and is not installed."""
    if not home.path or not (file := home.path / "requirements.txt").is_file():
        return None
    for line in file.read_text("utf-8-sig", errors="replace").splitlines():
        try:
            wanted = Requirement(line.partition("#")[0].strip())
        except InvalidRequirement:  # An empty line, or one of pip's options.
            continue
        if wanted.marker and not wanted.marker.evaluate():
            continue
        try:
            version = metadata.version(wanted.name)
        except metadata.PackageNotFoundError:
            return f"it needs {wanted}, which is not installed"
        if not wanted.specifier.contains(version, prereleases=True):
            return f"it needs {wanted}, but {version} is installed"
    return None


@functools.cache
def _installed() -> dict[str, Home]:
    folders = {module.name for module in pkgutil.iter_modules([str(_OPS)]) if module.ispkg}
    found = {name: Home(f"ops.{name}", _OPS / name) for name in folders - {"shared"}}
    later = folders.difference(_FIRST_RELEASED)
    for entry in metadata.entry_points(group=GROUP):
        if entry.name not in found or entry.name in later:
            later.discard(entry.name)
            found[entry.name] = Home(entry.module)
        elif found[entry.name].package != entry.module:
            warnings.warn(
                f"the entry point {entry.module} is ignored: the name {entry.name} is taken",
                stacklevel=1,
            )
    return found
