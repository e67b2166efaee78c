"""What runs in the container: Python 3.6 and later, with the standard library alone.

`job`, `mpi` and `toy` are public, for workloads. The other modules are private.
"""
