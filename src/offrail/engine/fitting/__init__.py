"""Fitting a profile by replaying runs."""
