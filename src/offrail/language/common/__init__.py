"""Wording that is matched whatever language a text is in."""
