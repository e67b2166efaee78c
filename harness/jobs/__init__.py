"""The user's own job: running under its profile, and sizing it."""
