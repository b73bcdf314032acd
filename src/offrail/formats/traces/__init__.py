"""Spans, and their assembly into runs."""
