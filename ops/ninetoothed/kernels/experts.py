"""Rows that are sorted by expert. Each program finds its own from the sizes of the groups."""

import ninetoothed.language as ntl


def bounded(group_sizes, m):
    return ntl.minimum(ntl.maximum(ntl.cast(group_sizes, ntl.int64), 0), m)


def sum_before(values, expert):
    return ntl.sum(ntl.where(ntl.arange(0, values.shape[0]) < expert, values, 0))


def extent(sizes, expert, m):
    first = sum_before(sizes, expert)
    end = sum_before(sizes, expert + 1)
    return ntl.minimum(first, m), ntl.minimum(end, m)


def route(gather_indices, places, end, m, indexed):
    """The sorted rows, and their slots in token order. Both are `m` past the group's `end`."""
    rows = ntl.where(places < end, places, m)
    slots = rows
    if indexed:
        found = ntl.cast(gather_indices.source[rows], ntl.int64)
        slots = ntl.where((rows < m) & (found >= 0), found, m)
    return rows, slots
