"""The tuned product takes a batch as it is."""

from ops.triton.tuned.mm import accepts, launch

__all__ = ["accepts", "launch"]
