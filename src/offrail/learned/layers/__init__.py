"""The statistical layers."""
