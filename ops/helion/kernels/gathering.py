"""Positions that are read from memory, and whether each lies inside its tensor."""

import helion.language as hl


def look_up(index, places, size):
    found = hl.load(index, [places]).long()
    return found, (found >= 0) & (found < size)


def active_rows(active_chunks, places, size, chunk_size):
    """The rows at `places` of the active chunks, laid end to end."""
    chunks, inside = look_up(active_chunks, places.index // chunk_size, size)
    rows = chunks * chunk_size + places.index % chunk_size
    return rows, inside & (rows < size)
