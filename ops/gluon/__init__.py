"""The Gluon backend. It uses `ops.toolkit` alone, as a backend from outside would."""

from ops.gluon.runtime import Gluon

LABEL = "Gluon"
PLANNED = True
TOOLCHAIN = Gluon()
