"""DDP training of a model with one large tensor, after a barrier that shows the network to work."""

import torch
from torch.nn.parallel import DistributedDataParallel

from harness.inside import job, toy

SAMPLES = 4 * job.world_size()


def main() -> None:
    torch.distributed.init_process_group(job.backend())
    torch.distributed.barrier()
    job.ready()
    network = toy.model()
    network.register_buffer("table", torch.zeros(1 << 20))  # 4 MiB, which DDP sends to every rank
    model = DistributedDataParallel(network)
    for index in range(job.rank(), SAMPLES, job.world_size()):
        toy.step(model, [toy.features(index)], [toy.target(index)])
    job.report(toy.weights(model), expected=toy.expected_weights(SAMPLES, job.world_size()))
    job.finish()


if __name__ == "__main__":
    main()
