"""The CUDA C++ backend. It uses `ops.toolkit` alone, as a backend from outside would."""

from ops.cuda.runtime import NVRTC

LABEL = "CUDA C++"
PLANNED = True
TOOLCHAIN = NVRTC
