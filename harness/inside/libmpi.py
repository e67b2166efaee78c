"""Finds the MPI that the target would use."""

import os
import shutil
from typing import Any, Optional

# Open MPI 3 to 5, Open MPI 2, then MPICH and Open MPI 1.10.
_SONAMES = ("libmpi.so.40", "libmpi.so.20", "libmpi.so.12", "libmpich.so.12", "libmpi.so")


def find_mpirun() -> Optional[str]:
    return shutil.which("mpirun") or shutil.which("mpiexec")


def load() -> Any:
    """Prefers the library beside mpirun: with any other, every rank would be 0 of 1."""
    import ctypes  # not at the top: the probe has to work on a Python that lacks it

    prefix = os.path.dirname(os.path.dirname(os.path.realpath(find_mpirun() or "/usr/bin/mpirun")))
    beside = [os.path.join(prefix, lib, name) for lib in ("lib", "lib64") for name in _SONAMES]
    errors = []
    for name in [*filter(os.path.exists, beside), *_SONAMES]:
        try:
            # Open MPI's plug-ins look its symbols up in the global scope.
            return ctypes.CDLL(name, mode=ctypes.RTLD_GLOBAL)
        except OSError as error:
            errors.append(error)
    raise errors[0]
