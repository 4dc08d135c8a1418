import tilelang.language as T

from ops.toolkit import overlapping


@T.macro
def wait_for_inputs():
    """While launches overlap, let the next kernel start, and wait for the last one to end."""
    if overlapping():
        T.pdl_trigger()
        T.pdl_sync()
