from array import array

from harness.inside import job, mpi

world: mpi.World = mpi.init()
total = world.allreduce(array("d", [world.rank + 1] * 65536))
job.report([total[-1], world.size, hasattr(mpi.library(), "MPI_Init")], expected=[3.0, 2, True])
