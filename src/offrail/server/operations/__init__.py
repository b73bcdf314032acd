"""The reads and commands behind both the API and the dashboard."""
