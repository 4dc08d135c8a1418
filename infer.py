"""Generate text on one backend. The same as `dslbench infer`."""

import sys

from dslbench.cli import main

if __name__ == "__main__":
    sys.exit(main(["infer", *sys.argv[1:]]))
