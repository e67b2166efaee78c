"""DDP training that caches its decoded images in /dev/shm, to decode each only once."""

from array import array
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel

from harness.inside import job, toy

IMAGES = 24
PIXELS = (4 << 20) // 4 // toy.FEATURES
EPOCHS = 2


def load(index: int) -> torch.Tensor:
    cached = Path("/dev/shm", f"image-{index}.raw")
    if not cached.exists():
        cached.write_bytes((array("f", toy.features(index)) * PIXELS).tobytes())
    pixels = torch.FloatStorage.from_file(str(cached), False, PIXELS * toy.FEATURES)
    return torch.FloatTensor(pixels).view(PIXELS, toy.FEATURES)


def main() -> None:
    torch.distributed.init_process_group(job.backend())
    model = DistributedDataParallel(toy.model())
    for _ in range(EPOCHS):
        for index in range(job.rank(), IMAGES, job.world_size()):
            toy.step(model, load(index).mean(dim=0, keepdim=True), [toy.target(index)])

    job.report(toy.weights(model), expected=toy.expected_weights(IMAGES, job.world_size(), EPOCHS))
    job.finish()


if __name__ == "__main__":
    main()
