"""Connections, tables and paging."""
