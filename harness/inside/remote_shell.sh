#!/bin/sh
# MPICH takes a program with no arguments as its remote shell. See remote_shell.py.
exec "$DDP_HARNESS_PYTHON" -m harness.inside.remote_shell "$@"
