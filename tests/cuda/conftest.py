import ops

collect_ignore_glob = [] if "cuda" in ops.installed_backends() else ["test_*.py"]
