"""DDP training on images of 1 MiB, loaded by DataLoader workers."""

import argparse
from typing import Tuple

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

from harness.inside import job, toy

PIXELS = (1 << 20) // 4 // toy.FEATURES


class Images:
    def __len__(self) -> int:
        return 96 * job.world_size()

    def __getitem__(self, index: int) -> Tuple[torch.Tensor, float]:
        channels = torch.tensor(toy.features(index))
        return channels[:, None].expand(-1, PIXELS), toy.target(index)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=48)
    parser.add_argument("--sharing", default="file_descriptor")
    args = parser.parse_args()

    torch.multiprocessing.set_sharing_strategy(args.sharing)
    torch.distributed.init_process_group(job.backend())
    images = Images()
    sampler = DistributedSampler(images, shuffle=False)
    loader = DataLoader(images, args.batch_size, sampler=sampler, num_workers=args.workers)
    model = DistributedDataParallel(toy.model())
    for batch, targets in loader:
        toy.step(model, batch.mean(dim=2), targets)

    expected = toy.expected_weights(len(images), args.batch_size * job.world_size())
    job.report(toy.weights(model), expected=expected)
    job.finish()


if __name__ == "__main__":
    main()
