"""Positions that are read from memory, and whether each lies inside its tensor."""

import helion.language as hl


def look_up(index, places, size):
    found = hl.load(index, [places]).long()
    # Helion masks no dimension of size 1, so `places` are held against the end here.
    return found, (places < index.size(0)) & (found >= 0) & (found < size)


def active_rows(active_chunks, places, size, chunk_size):
    """The rows at `places` of the active chunks, laid end to end."""
    chunks, inside = look_up(active_chunks, places.index // chunk_size, size)
    rows = chunks * chunk_size + places.index % chunk_size
    return rows, inside & (rows < size)
