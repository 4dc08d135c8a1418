"""A worker says whose turn it is, so that a crash or a hang is put down to that backend alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_listeners: list[Callable[[str | None], None]] = []


def listen(listener: Callable[[str | None], None]) -> None:
    _listeners.append(listener)


@contextmanager
def turn_of(key: str) -> Iterator[None]:
    """An error that leaves this block is the turn's, so the turn does not end then."""
    _tell(key)
    yield
    _tell(None)


def _tell(key: str | None) -> None:
    for listener in _listeners:
        listener(key)
