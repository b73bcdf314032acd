"""Invariants mined from healthy runs."""
