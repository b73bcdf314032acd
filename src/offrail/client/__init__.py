"""The connection from an agent's process to a server."""
