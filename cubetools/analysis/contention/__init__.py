"""Penalties for sharing a cache, a socket or a node."""
