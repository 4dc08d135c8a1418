"""What any experiment shows its results with. Nothing here imports torch."""
