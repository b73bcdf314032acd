"""The tables of ``offrail.toml``."""
