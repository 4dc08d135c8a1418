"""Print the code metrics as LaTeX. The same as `dslbench code`."""

import sys

from dslbench.cli import main

if __name__ == "__main__":
    sys.exit(main(["code", *sys.argv[1:]]))
