"""Each operator's inputs, sizes and edges. A file of cases lists its own in `CASES`."""
