"""The plans of one function, by all that decides its path."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from ops.shared import tuning
from ops.shared.machine import internals
from ops.shared.planning.script import record

Key = tuple[Any, ...]
"""The GPU's state, the keywords, and then an entry for each argument."""

MOST_PLANS = 512
_TENSORS = {Tensor, torch.nn.Parameter}
_SCALARS = {bool, int, float, str, type(None)}
_SEQUENCES = {list, tuple, torch.Size}

_suspended: ContextVar[bool] = ContextVar("suspended", default=False)


class Plans(threading.local):
    """Calls `function`, whose host code must depend on no tensor's values and on no other state.

    A first call compiles and tunes, the second is recorded, and later ones replay that. Each thread
    has its own plans, so they need no lock, and its first call gives it a CUDA context.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._plans: dict[Key, Callable[..., Any] | None] = {}
        self._seen: dict[Key, None] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        state = internals.gpu_state()
        if not state or _suspended.get() or tuning.steered() or internals.launches_are_watched():
            return self._function(*args, **kwargs)
        entries: list[object] = [state, tuple(kwargs)]
        addresses, learning = [], torch.is_grad_enabled()
        for value in (*args, *kwargs.values()) if kwargs else args:
            kind = type(value)
            if kind in _TENSORS and not (learning and value.requires_grad):
                try:
                    address, shape, strides = value.data_ptr(), value.shape, value.stride()
                except RuntimeError:  # It is sparse or nested, as the checks will say.
                    break
                entries.append((shape, strides, value.dtype, value.get_device(), address % 16))
                addresses.append(address)
            elif kind in _SCALARS or (kind in _SEQUENCES and {*map(type, value)} <= {int}):
                entries.append(repr(value))  # 1, 1.0 and True are equal, and so are 0.0 and -0.0.
            else:
                break
        else:
            if plan := self._plans.get(key := tuple(entries)):
                return plan(*addresses)
            return self._miss(key, addresses, args, kwargs)
        return self._function(*args, **kwargs)

    def _miss(self, key: Key, addresses: list[int], args: Any, kwargs: Any) -> Any:
        if key in self._plans or not self._can_record(key):
            return self._function(*args, **kwargs)
        if key not in self._seen:
            with unplanned():  # Its parts need no plans of their own.
                result = self._function(*args, **kwargs)
            keep(self._seen, key, None)
            return result
        result, script = record(self._function, args, kwargs)
        keep(self._plans, key, script and script.function())
        return result

    def _can_record(self, key: Key) -> bool:
        """In a capture the tuner cannot search, and its guess must not be kept."""
        (gpu, _), _, *entries = key
        devices = {entry[3] for entry in entries if isinstance(entry, tuple)}
        return devices == {gpu} and not torch.cuda.is_current_stream_capturing()


def keep(table: dict[Key, Any], key: Key, value: object) -> None:
    """The oldest makes room."""
    table[key] = value
    if len(table) > MOST_PLANS:
        del table[next(iter(table))]


@contextlib.contextmanager
def unplanned() -> Iterator[None]:
    """Every call takes its whole path: the checks, the tuner and its language's own launcher."""
    token = _suspended.set(True)
    try:
        yield
    finally:
        _suspended.reset(token)
