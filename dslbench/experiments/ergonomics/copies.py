"""A patched copy of a backend, which a process can import beside the backend itself."""

import importlib
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ops
from dslbench.experiments.code.sources import Home
from dslbench.experiments.ergonomics.folder import FOLDER
from dslbench.experiments.ergonomics.patches import PatchError, Revision
from ops.shared import discovery


class Copy(NamedTuple):
    backend: str
    task: str
    folder: Path
    revisions: Sequence[Revision]

    @property
    def package(self) -> str:
        """No two copies have one name, not even those of two runs in one process."""
        return "ops." + re.sub(r"\W", "_", f"{self.folder.parent.name}_{self.folder.name}")

    def write(self) -> None:
        home = Home.of_backend(self.backend)
        unread = shutil.ignore_patterns(".*", "__pycache__", FOLDER)
        shutil.copytree(home.path, self.folder, ignore=unread, copy_function=shutil.copyfile)
        for folder in (self.folder, *filter(Path.is_dir, self.folder.rglob("*"))):
            folder.chmod(0o700)  # An installed backend may be read-only.
        for name, _, after in self.revisions:
            (self.folder / name).write_text(after, "utf-8")
        own_import = re.compile(rf"^(\s*from ){re.escape(home.package)}\b".encode(), re.MULTILINE)
        for file in self.folder.rglob("*.py"):
            file.write_bytes(own_import.sub(rb"\1" + self.package.encode(), file.read_bytes()))

    def launch(self, operator: str) -> Any:
        ops.package_of(self.backend)
        if self.package not in sys.modules:
            discovery.import_path(self.package, self.folder)
        return importlib.import_module(f"{self.package}.kernels.{operator}").launch

    def require_used(self) -> None:
        """Or a mistake in a file that never ran would pass for harmless."""
        modules = [one for name, one in sys.modules.items() if name.startswith(self.package)]
        imported = {getattr(module, "__file__", None) for module in modules}
        for name, *_ in self.revisions:
            if name.endswith(".py") and str(self.folder / name) not in imported:
                raise PatchError(f"it edits {name}, which the plain kernel does not import")
