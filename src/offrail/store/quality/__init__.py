"""Drift, judging and evaluations."""
