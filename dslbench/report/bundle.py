"""An artifact: the results, the counted sources, and what repeats the runs."""

import io
import zipfile
from collections.abc import Mapping

from dslbench.report.chapter import Chapters
from dslbench.report.paper import Paper
from dslbench.report.recipe import REQUIREMENTS, SCRIPT, recipe
from dslbench.results.store import FILE_NAME, Results

_FOLDER = "artifact"
_README = f"""# A comparison of GPU kernel languages

| File | Holds |
|---|---|
| `{FILE_NAME}` | every measurement, with its samples, and the facts of each run |
| `sources/` | the counted code, by backend. It lacks the imports, which are not counted. |
| `{REQUIREMENTS}` | the last run's packages. Earlier runs with others have numbered files. |
| `{SCRIPT}` | the command of each run |

With dslbench installed, `dslbench report .` writes all tables and figures. It needs no GPU.

`sh {SCRIPT} repeated` measures again, and `dslbench compare . repeated` says what has changed.
"""
_BLIND = """
This copy is for blind review. Some backends have other names, and their packages, paths, commits,
the machine's description and superseded records are left out. `repeat.sh` expects a renamed backend
under its new name, and any file that it names in the current folder.
"""


def contents(results: Results, kinds: Chapters, blind: bool) -> dict[str, str]:
    """The text of each file, by its name."""
    paper = Paper(results)
    sources = {f"sources/{name}": text for kind in kinds for name, text in kind(paper).sources()}
    readme = _README + _BLIND * blind
    return {"README.md": readme, FILE_NAME: results.text(), **recipe(results), **sources}


def archive(files: Mapping[str, str]) -> bytes:
    """With no owner and no date, so the same files give the same bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
        for name, text in files.items():
            entry = zipfile.ZipInfo(f"{_FOLDER}/{name}")
            entry.external_attr = (0o100755 if name == SCRIPT else 0o100644) << 16
            zipped.writestr(entry, text.encode(errors="surrogateescape"), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
