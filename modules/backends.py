"""Every module takes a backend by its name, or as `ops.get_backend` gives it."""

from ops import Backend, get_backend


def as_backend(backend: str | Backend) -> Backend:
    return backend if isinstance(backend, Backend) else get_backend(backend)
