"""Does a failure reproduce, and does each fix cure it? Runs a scenario's cases."""
