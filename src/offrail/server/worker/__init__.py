"""From the log to findings and incidents."""
