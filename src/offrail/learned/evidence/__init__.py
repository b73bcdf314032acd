"""The scoring that all contracts and layers share."""
