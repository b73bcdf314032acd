"""Rules that the user declared."""
