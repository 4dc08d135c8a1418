"""The TileLang backend. It uses `ops.toolkit` alone, as a backend from outside would."""

from ops.tilelang.runtime import TILELANG

LABEL = "TileLang"
PLANNED = True
TOOLCHAIN = TILELANG
