"""Compares GPU kernel languages. The command line in `dslbench.cli` is the public interface."""
