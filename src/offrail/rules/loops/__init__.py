"""Rules on runs that make no progress."""
