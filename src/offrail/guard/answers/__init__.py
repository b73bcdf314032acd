"""Final answers."""
