"""What the `moe` experiment runs."""
