"""Command lines: their parts, what each part does, and what it printed."""
