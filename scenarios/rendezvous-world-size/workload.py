"""DDP training that takes all that it knows of its peers from the environment."""

import torch
from torch.nn.parallel import DistributedDataParallel

from harness.inside import job, toy

SAMPLES = 4 * job.world_size()


def main() -> None:
    job.ready()
    torch.distributed.init_process_group(job.backend())
    model = DistributedDataParallel(toy.model())
    for index in range(job.rank(), SAMPLES, job.world_size()):
        toy.step(model, [toy.features(index)], [toy.target(index)])
    job.report(toy.weights(model), expected=toy.expected_weights(SAMPLES, job.world_size()))
    job.finish()


if __name__ == "__main__":
    main()
