"""Agents, incidents and profiles."""
