"""This machine's folders, locks, signals and helper programs."""
