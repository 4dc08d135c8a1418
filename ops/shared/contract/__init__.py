"""What every backend accepts, and how autocast changes it."""
