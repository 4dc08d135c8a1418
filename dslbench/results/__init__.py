"""What a run leaves behind: typed records, their file, and the facts of the run."""
