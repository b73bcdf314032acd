"""Request plumbing."""
