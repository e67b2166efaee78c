"""Values that every part shares: limits, specifications, records and errors. All are pure."""
