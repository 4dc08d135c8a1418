"""The plain tier: the same algorithm as in the other DSLs, portable, and right for any input."""
