"""The options that a backend may lack. An operator lists them in its `OPTIONS`.

A backend's launch or function never meets one that it has not declared.
"""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from ops.shared.binding.catalog import module_of

Operator = Callable[..., Any]


def options_of(function: Operator) -> Collection[str]:
    """What an operator takes. A bare function must name an option: `**kwargs` might drop it."""
    if hasattr(function, "takes"):
        return function.takes
    try:
        return tuple(inspect.signature(function).parameters)
    except ValueError:  # A built-in function has no signature.
        return ()


def limited(name: str, function: Operator, taken: Collection[str]) -> Operator:
    """`function`, which refuses the other options, and is not given their defaults."""
    shared = module_of(name)
    parameters = inspect.signature(shared.check).parameters
    lacking = [
        (option, parameters[option].default)
        for option in getattr(shared, "OPTIONS", ())
        if option not in taken
    ]
    if not lacking:
        return function

    def refusing(*args: Any, **kwargs: Any) -> Any:
        for option, default in lacking:
            if kwargs.pop(option, default) != default:
                raise NotImplementedError(f"this backend's {name} does not take {option}")
        return function(*args, **kwargs)

    return refusing
