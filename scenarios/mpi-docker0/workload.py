"""Data-parallel SGD over MPI, in plain Python."""

from array import array
from typing import List

from harness.inside import job, mpi, toy

SAMPLES = 8 * job.world_size()


def average_over_nodes(world: mpi.World, values: List[float]) -> List[float]:
    return [total / world.size for total in world.allreduce(array("d", values))]


def main() -> None:
    world = mpi.init()
    job.ready()
    weights = [0.0] * toy.FEATURES
    for index in range(job.rank(), SAMPLES, job.world_size()):
        slope = 2 * toy.error(weights, index)
        gradient = average_over_nodes(world, [slope * x for x in toy.features(index)])
        weights = [w - toy.LEARNING_RATE * g for w, g in zip(weights, gradient)]
    job.report(weights, expected=toy.expected_weights(SAMPLES, job.world_size()))


if __name__ == "__main__":
    main()
