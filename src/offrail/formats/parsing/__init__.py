"""Records, messages and values in each provider's shape."""
