"""MPI_COMM_WORLD through mpi4py where the target has it, and through libmpi itself where not."""

import atexit
import ctypes
import importlib.util
import os
import sys
from array import array
from typing import Any

from harness.inside import layout, libmpi
from harness.inside.kernel import YAMA_FOLDER

__all__ = ["World", "init", "library"]

_PR_SET_PTRACER, _ANY_PROCESS = 0x59616D61, -1


class World:
    """Made by `init()`."""

    def __init__(self, binding: Any) -> None:
        self._binding = binding
        self.rank: int = binding.Get_rank()
        self.size: int = binding.Get_size()

    def allreduce(self, values: "array[float]") -> "array[float]":
        """The element-wise sum over all ranks."""
        mine = array("d", values)
        total = array("d", mine)
        self._binding.Allreduce(mine, total)
        return total


def init() -> World:
    """Starts MPI. From then on an uncaught exception aborts the job, so no rank waits for ever."""
    if os.path.ismount(YAMA_FOLDER):
        # Yama is hidden, so MPI will not ask it to let the other ranks attach. It is still there.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_long(_ANY_PROCESS), 0, 0, 0)
    # MPICH 3.3 cannot look up the name that its mpirun puts here when there is only loopback.
    if layout.NODES not in os.environ:
        os.environ.pop("MPIR_CVAR_CH3_INTERFACE_HOSTNAME", None)
    if importlib.util.find_spec("mpi4py"):
        from mpi4py import MPI

        binding = MPI.COMM_WORLD
    else:
        binding = _RawWorld()

    def print_and_abort(*exception: Any) -> None:
        sys.__excepthook__(*exception)
        binding.Abort(1)

    sys.excepthook = print_and_abort
    return World(binding)


def library() -> ctypes.CDLL:
    """libmpi itself, through which the symbols of the libraries behind it are found too."""
    loaded: ctypes.CDLL = libmpi.load()
    return loaded


class _RawWorld:
    """The four methods of mpi4py's communicator that `World` uses. MPI aborts on any error."""

    def __init__(self) -> None:
        self._lib = library()
        if hasattr(self._lib, "ompi_mpi_comm_world"):
            names = ("ompi_mpi_comm_world", "ompi_mpi_double", "ompi_mpi_op_sum")
            handles: Any = [ctypes.byref(ctypes.c_char.in_dll(self._lib, name)) for name in names]
        else:
            handles = [0x44000000, 0x4C00080B, 0x58000003]  # fixed by MPICH's ABI
        self._world, self._double, self._sum = handles
        self._lib.MPI_Init(None, None)
        atexit.register(self._lib.MPI_Finalize)

    def Get_rank(self) -> int:
        return self._ask(self._lib.MPI_Comm_rank)

    def Get_size(self) -> int:
        return self._ask(self._lib.MPI_Comm_size)

    def Allreduce(self, mine: "array[float]", total: "array[float]") -> None:
        buffers = [ctypes.c_void_p(values.buffer_info()[0]) for values in (mine, total)]
        self._lib.MPI_Allreduce(*buffers, len(mine), self._double, self._sum, self._world)

    def Abort(self, code: int) -> None:
        self._lib.MPI_Abort(self._world, code)

    def _ask(self, function: Any) -> int:
        answer = ctypes.c_int()
        function(self._world, ctypes.byref(answer))
        return answer.value
