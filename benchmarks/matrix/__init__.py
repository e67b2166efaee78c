"""The tested matrix of docs/reference/matrix.md: `make matrix`."""
