"""The tuned tier: each file's `accepts` says which inputs its `launch` takes."""
