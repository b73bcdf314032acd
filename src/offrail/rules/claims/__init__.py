"""Rules on false reports."""
