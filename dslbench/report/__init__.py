"""Tables and figures, from `results.json` and nothing else. Nothing here imports torch."""
