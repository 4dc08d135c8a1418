"""One plan for the calls that differ only in a length, such as that of the keys while decoding.

A launch may pass such a length and its tensor's strides on, and ask which powers of two up to 128
divide them. Calls that agree in that are a family. Where two of its scripts differ in nothing but
these numbers, the numbers become parameters.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ops.shared.planning.plans import Key, Plans, keep
from ops.shared.planning.script import Script, record

Numbers = list[int]

_NUMBER = re.compile(r"\b(\d+)\b")
# From here on a launch may take 64-bit indices.
_MOST_ELEMENTS = 2**30


class GrowingPlans(Plans):
    """`dims` has the dimension that grows in each such argument. `names` are all, in order."""

    def __init__(
        self, function: Callable[..., Any], names: Sequence[str], dims: Mapping[str, int]
    ) -> None:
        super().__init__(function)
        self._names, self._dims = names, dims
        self._general: dict[Key, Callable[..., Any] | None] = {}
        self._latest: dict[Key, tuple[Numbers, Script | None]] = {}

    def _miss(self, key: Key, addresses: list[int], args: Any, kwargs: Any) -> Any:
        family, numbers = self._split(key, (*self._names[: len(args)], *kwargs))
        plan = self._general.get(family)
        if plan and (result := plan(*addresses, *numbers)) is not None:
            return result
        result = super()._miss(key, addresses, args, kwargs)
        if numbers and family not in self._general and self._can_record(key):
            self._learn(family, numbers, args, kwargs)
        return result

    def _split(self, key: Key, names: Sequence[str]) -> tuple[Key, Numbers]:
        """No numbers where the tensors are too large to be sure of their path."""
        family, numbers = list(key), Numbers()
        for place, name in enumerate(names, 2):
            if name in self._dims and isinstance(key[place], tuple) and isinstance(key[2], tuple):
                (*shape,), strides, *rest = key[place]
                extent = sum(map(operator.mul, shape, strides))
                if not -len(shape) <= self._dims[name] < len(shape):
                    return key, []
                length = shape.pop(self._dims[name])
                if max(extent, length * key[2][0].numel()) >= _MOST_ELEMENTS:
                    return key, []
                numbers += length, *strides
                family[place] = *shape, *rest
        return (*family, *[math.gcd(n, 128) if n > 1 else -n for n in numbers]), numbers

    def _learn(self, family: Key, numbers: Numbers, args: Any, kwargs: Any) -> None:
        """Once the numbers change, the call runs again to be recorded, which does no harm."""
        earlier, first = self._latest.get(family, (numbers, None))
        if earlier == numbers:
            keep(self._latest, family, (numbers, first))
        elif not (second := record(self._function, args, kwargs)[1]):
            keep(self._general, family, None)
        elif first:
            merged = _merge(first, second, list(zip(earlier, numbers, strict=True)))
            keep(self._general, family, merged and merged.function())
        else:
            keep(self._latest, family, (numbers, second))


def _merge(first: Script, second: Script, pairs: list[tuple[int, int]]) -> Script | None:
    """`pairs` has each number as it was in the two. The result gives None for another pattern."""
    pieces = [_NUMBER.split(script.body) for script in (first, second)]
    if first.objects != second.objects or pieces[0][::2] != pieces[1][::2]:
        return None
    # A number that stayed must stay, and those that went together must go on so.
    texts = {(a, b): str(a) if a == b else f"n{pairs.index((a, b))}" for a, b in pairs}
    body = ""
    for one, other in zip(*pieces, strict=True):
        if one != other and (int(one), int(other)) not in texts:
            return None
        body += one if one == other else texts[int(one), int(other)]
    names = [f"n{place}" for place in range(len(pairs))]
    guard = " or ".join(f"{name} != {texts[pair]}" for name, pair in zip(names, pairs, strict=True))
    return Script([*first.parameters, *names], f"if {guard}: return None\n{body}", first.objects)
