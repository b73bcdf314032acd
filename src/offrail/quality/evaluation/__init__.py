"""Golden sets, run against an agent."""
