"""The Helion backend. It uses `ops.toolkit` alone, as a backend from outside would."""

from ops.helion.internals import prepare_helion
from ops.helion.search import own_search

__all__ = ["own_search"]

LABEL = "Helion"
PLANNED = True

prepare_helion()
