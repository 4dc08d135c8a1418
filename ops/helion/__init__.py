"""The Helion backend. It uses `ops.toolkit` alone, as a backend from outside would."""

from ops.helion.internals import prepare_helion

LABEL = "Helion"
PLANNED = True

prepare_helion()
