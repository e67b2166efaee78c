"""`make bench`: the harness beside what a user would write without it.

See docs/explanation/measurements.md.
"""
