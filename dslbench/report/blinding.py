"""Results for blind review: with no path, address, user or host."""

import contextlib
import getpass
import keyword
import re
import socket
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from dslbench.errors import UsageError
from dslbench.report.choices import Choices
from dslbench.report.renaming import replacing, rewritten
from dslbench.results.provenance import Git, Run
from dslbench.results.store import Results

_HIDDEN = "anonymous"
_NOBODYS = {"root", "user", "admin", "ubuntu", "runner", "localhost", *keyword.kwlist}
_HOME = re.compile(r"/(?:home|Users)/([\w.-]+)")
_ADDRESS = re.compile(
    r"\b[a-z]+://[^\s\"'<>)]+"
    r"|(?<![\w.+-])[\w.+-]+@[\w.-]+\.(?:com|org|edu|net|gov|[a-z]{2})\b"
    r"|(?<![\w.-])[\w.-]+\.(?:com|org|edu|gov|internal|ac\.[a-z]{2})\b"
)
_FOLDERS = re.compile(r"(?<![\w)\]/.*<>])(?:~\w*|\.\.?)?(?:/[\w.@+~-]+)+/(?=[\w.])")
_LOCAL = ("/", "./", "../", "~")


def identities(results: Results) -> list[str]:
    """This machine's user and host, and the users whose folders the results name."""
    host = socket.gethostname()
    found = {host, host.partition(".")[0], *_HOME.findall(results.text())}
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        found.add(getpass.getuser())
    return sorted(name for name in found - _NOBODYS if len(name) > 2)


def blinded(results: Results, choices: Choices, words: Sequence[str]) -> Results:
    """Under the chosen names, and without `words`. A path keeps its last part."""
    environments = [run.environment for run in results.runs]
    known = {name for one in environments for name in one.installed | one.packages}
    results = choices.apply(results)
    paths = sorted({*_paths([run.settings for run in results.runs])}, key=len, reverse=True)
    if reserved := [word for word in words if keyword.iskeyword(word.lower())]:
        raise UsageError(f"cannot hide {reserved[0]!r}, which the sources need")
    hide = replacing(dict.fromkeys(words, _HIDDEN))

    def scrub(text: str) -> str:
        for path in paths:  # These may hold spaces.
            text = text.replace(path, PurePosixPath(path).name)
        return hide(_FOLDERS.sub("", _ADDRESS.sub(_HIDDEN, text)))

    # A package under a made-up name is left out: pip would install a stranger's.
    public = {name for name in known if hide(name) == name}
    runs = [rewritten(_bare(run, public), scrub) for run in results.runs]
    records = rewritten(list(results.records.values()), scrub)
    if len(by_key := {record.key: record for record in records}) < len(records):
        raise UsageError("two cases differ only in what a blind bundle hides, such as a folder")
    return Results(runs, by_key)


def _paths(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths(part)
    elif isinstance(value, str) and value.startswith(_LOCAL) and PurePosixPath(value).name:
        yield value


def _bare(run: Run, public: set[str]) -> Run:
    """A commit can be searched for, and a command names folders and a cluster's accounts."""
    found = run.environment
    environment = found.but(
        git=found.git and Git(dirty=found.git.dirty),
        gpu=found.gpu and {name: value for name, value in found.gpu.items() if name != "uuid"},
        packages={name: one for name, one in found.packages.items() if name in public},
        installed={name: one for name, one in found.installed.items() if name in public},
        collect_env="Left out for blind review.",
    )
    return run.but(arguments=[], environment=environment)
