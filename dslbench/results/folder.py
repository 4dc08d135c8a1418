"""Write to an output folder so that nothing in it is ever lost or half written."""

import contextlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from dslbench.errors import UsageError

_LOCK = ".dslbench.lock"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other commands out. The claim ends with the process, however that ends."""
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        advice = "wait, or choose another --output-dir"
        raise UsageError(f"another dslbench is writing to {folder}; {advice}") from error
    except OSError as error:
        raise UsageError(f"cannot write to the folder {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):  # A command that was refused leaves no folder behind.
            if made and {*os.listdir(folder)} <= {_LOCK}:
                (folder / _LOCK).unlink(missing_ok=True)
                for path in made:
                    path.rmdir()


def write_whole(path: Path, text: str) -> None:
    """Replace the file in one step, and only once the disk has taken all of it."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
