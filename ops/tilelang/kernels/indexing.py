from collections.abc import Sequence

import tilelang.language as T


def unravel(index: T.int32, shape: Sequence) -> tuple:
    """Past the end, the first index is out of range: a load gives zero, and a store is dropped."""
    inner: list = []
    for size in reversed(shape[1:]):
        inner.insert(0, index % size)
        index //= size
    return index, *inner


@T.macro
def once(value):
    """TileLang would paste the expression into each index, and try for seconds to simplify it."""
    return value if isinstance(value, int) else T.alloc_var(value.dtype, init=value)


@T.macro
def split(index, size):
    """`divmod` by a symbolic size."""
    return once(T.truncdiv(index, size)), once(T.truncmod(index, size))
