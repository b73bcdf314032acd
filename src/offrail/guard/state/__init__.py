"""What the guard knows of a live run."""
