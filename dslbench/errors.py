"""Errors as the user meets them."""

from collections.abc import Collection, Iterable


class UsageError(Exception):
    """A wrong call. It ends the program with one line and status 2."""


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
