"""Run every experiment, then write the report. The same as `dslbench run`."""

import sys

from dslbench.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
