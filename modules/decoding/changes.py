"""Notice that a model is no longer what a decoder has captured."""

import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from ops.shared.machine.internals import forward_hooks


class Watch:
    """Whether anything in a model was assigned to. Reading it anew outlasts a small prefill."""

    def __init__(self, model: Any) -> None:
        self._model, self._modules = model, list(model.modules())
        self._tensors = *model.parameters(), *model.buffers()
        configs = {id(one.config): one.config for one in self._modules if hasattr(one, "config")}
        kinds = set(map(type, self._modules))
        sources = {sys.modules[kind.__module__] for kind in kinds}
        holders = map(vars, (*self._modules, *configs.values()))
        self._views = [
            *itertools.chain.from_iterable(map(_views, holders)),
            *(vars(code).values() for code in (*kinds, *sources)),
            ALL_ATTENTION_FUNCTIONS.values(),
            ALL_EXPERTS_FUNCTIONS.values(),
        ]
        self._objects, self._places = self._look(), snapshot(self._tensors)

    def quiet(self) -> bool:
        now = self._look()
        same = len(now) == len(self._objects) and all(map(operator.is_, now, self._objects))
        return same and snapshot(self._tensors) == self._places

    def _look(self) -> list[object]:
        values = itertools.chain.from_iterable(self._views)
        return [*values, *map(type, self._modules), *forward_hooks(self._model)]


def _views(value: object) -> Iterator[Iterable[object]]:
    """Live views of a dict or a list, and of those inside it."""
    if isinstance(value, (dict, list)):
        view = value.values() if isinstance(value, dict) else value
        yield view
        for inner in view:
            yield from _views(inner)


def snapshot(value: Any) -> Any:
    """A plan in which each tensor is the place that a graph reads, whatever it holds."""
    if isinstance(value, Tensor):
        return [value.data_ptr(), value.shape, value.stride(), value.dtype]
    if not isinstance(value, tuple):
        return value
    return getattr(value, "_make", tuple)(map(snapshot, value))


def first_change(before: Any, now: Any) -> list[str]:
    """The path to where two snapshots differ."""
    if isinstance(before, tuple) and type(now) is type(before) and len(now) == len(before):
        names = getattr(before, "_fields", range(len(before)))
        for name, one, other in zip(names, before, now, strict=True):
            if one != other:
                return [str(name), *first_change(one, other)]
    return []
