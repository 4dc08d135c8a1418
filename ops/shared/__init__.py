"""What every DSL has in common. None of it counts towards a DSL's code size."""

from collections.abc import Callable

Launch = Callable[..., None]
