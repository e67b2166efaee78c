"""Verdicts, and the results file: its one type, reading it, merging it and writing it."""
