"""Errors as the user meets them."""

from collections.abc import Collection, Iterable, Sequence


class UsageError(ValueError):
    """A wrong call. It ends the program with one line and status 2."""


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def narrow(kind: str, names: Sequence[str] | None, known: Collection[str]) -> tuple[str, ...]:
    """`names` in the order of `known`, or all of those."""
    require_known(kind, names or (), known)
    return tuple(name for name in known if names is None or name in names)


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
