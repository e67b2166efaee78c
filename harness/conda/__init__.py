"""Locked sets of conda-forge packages, installed into the cache. Stacks and runc come this way."""
