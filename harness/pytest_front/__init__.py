"""The pytest front: scenarios as test items, and their summary."""
