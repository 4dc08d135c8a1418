import ops

collect_ignore_glob = [] if "cuda" in ops.available_backends() else ["test_*.py"]
