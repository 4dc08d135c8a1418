"""Checks, times and measures the operators of `ops`, and writes a paper's tables and figures."""

from dslbench.declaring import Operator

__all__ = ["Operator"]
