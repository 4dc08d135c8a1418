"""The Helion backend. It uses `ops.toolkit` alone, as a backend from outside would."""

import os
import warnings

import triton

from ops.helion.internals import count_the_cpu_as_an_h100

LABEL = "Helion"

count_the_cpu_as_an_h100()
# Or Helion would move the compile cache of every other backend in this process to its own folder.
os.environ.setdefault("TRITON_CACHE_DIR", triton.knobs.cache.dir)
# torch 2.14 says this of the graph that Helion builds to store a tile by halves.
warnings.filterwarnings("ignore", "Raw SymInt value")
