"""Runs and their findings."""
