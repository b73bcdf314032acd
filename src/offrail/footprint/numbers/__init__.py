"""Figures and identifiers in text, and the sums between them."""
