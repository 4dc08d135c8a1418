import ops

collect_ignore_glob = [] if "tilelang" in ops.installed_backends() else ["test_*.py"]
