"""Rebuild the tables and figures from a results folder. The same as `dslbench report`."""

import sys

from dslbench.cli import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
