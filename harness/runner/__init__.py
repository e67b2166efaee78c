"""From a case to its record: the specification, its turn on the host, the run and the store."""
