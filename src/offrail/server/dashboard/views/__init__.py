"""Stored facts, shaped for the templates."""
