"""Data-parallel SGD with mpi4py, on records that are parsed as they are needed."""

import argparse
from array import array
from typing import List

from mpi4py import MPI

from harness.inside import job, toy

RANKS = job.world_size()
SAMPLES = 8 * RANKS


def sum_over_ranks(values: List[float]) -> List[float]:
    total = array("d", values)
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, total)
    return total.tolist()


def train(records: List[str], skip_together: bool) -> List[float]:
    weights = [0.0] * toy.FEATURES
    for record in records[MPI.COMM_WORLD.rank :: RANKS]:
        if skip_together and sum_over_ranks([not record.isdigit()])[0]:
            continue
        index = int(record)
        total = sum_over_ranks([2 * toy.error(weights, index) * x for x in toy.features(index)])
        weights = [w - toy.LEARNING_RATE * g / RANKS for w, g in zip(weights, total)]
    return weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--damaged-record", action="store_true")
    parser.add_argument("--on-error", choices=["raise", "finalize", "skip"], default="raise")
    args = parser.parse_args()
    data = [str(index) for index in range(SAMPLES)]
    if args.damaged_record:
        data += ["n/a", *data[: RANKS - 1]]
    job.ready()
    try:
        learned = train(data, skip_together=args.on_error == "skip")
    finally:
        if args.on_error == "finalize":
            MPI.Finalize()
    job.report(learned, expected=toy.expected_weights(SAMPLES, RANKS))
