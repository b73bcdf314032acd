"""Alarms and failed calls, grouped by their cause."""
