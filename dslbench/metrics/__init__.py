"""Code metrics: which code counts, and how much it is."""
