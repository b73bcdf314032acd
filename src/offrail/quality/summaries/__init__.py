"""Runs as the summaries that drift compares."""
