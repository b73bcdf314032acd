"""Rules on bad calls and bad results."""
