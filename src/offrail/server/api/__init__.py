"""The JSON API, one module for each resource. A route only names a read or a command."""
