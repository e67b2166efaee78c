"""DDP training that gives up on reaching its peers after seconds, and not after torch's 30 min."""

import os
from datetime import timedelta

import torch
from torch.nn.parallel import DistributedDataParallel

from harness.inside import job, toy

SAMPLES = 4 * job.world_size()
SECOND = timedelta(seconds=float(os.environ.get("DDP_HARNESS_TIMEOUT_SCALE", 1)))
TO_MEET, TO_CONNECT = 8 * SECOND, 2 * SECOND


def main() -> None:
    store, rank, ranks = next(torch.distributed.rendezvous("env://", timeout=TO_MEET))
    torch.distributed.init_process_group(
        job.backend(), store=store, rank=rank, world_size=ranks, timeout=TO_CONNECT
    )
    # A group has one time-out for connecting and for its collectives, and a step may be slow.
    model = DistributedDataParallel(toy.model(), process_group=torch.distributed.new_group())
    for index in range(job.rank(), SAMPLES, job.world_size()):
        toy.step(model, [toy.features(index)], [toy.target(index)])
    job.report(toy.weights(model), expected=toy.expected_weights(SAMPLES, job.world_size()))
    job.finish()


if __name__ == "__main__":
    main()
