"""Training that averages its gradients over MPI, and starts DataLoader workers after MPI."""

import argparse
import ctypes
import mmap
from array import array

import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from harness.inside import job, mpi, toy

SAMPLES, BATCH_SIZE = 512, 64


def register_with_network_card(data: torch.Tensor) -> None:
    """Stands in for the card: these are the calls that MPI makes when it has one."""
    verbs = ctypes.CDLL("libibverbs.so.1")
    # Only the pages that are the tensor's alone, so that the crash is in reading the data.
    start = -(-data.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    end = (data.data_ptr() + data.numel() * data.element_size()) // mmap.PAGESIZE * mmap.PAGESIZE
    pages = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
    if verbs.ibv_fork_init() or verbs.ibv_dontfork_range(*pages):
        raise SystemExit("libibverbs would not register the data set")
    if hasattr(mpi.library(), "opal_warn_fork"):  # gone from Open MPI 5
        mpi.library().opal_warn_fork()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--start-method", default="fork")
    parser.add_argument("--register-memory", action="store_true")
    args = parser.parse_args()

    world = mpi.init()
    torch.multiprocessing.set_start_method(args.start_method)
    features = torch.tensor([toy.features(index) for index in range(SAMPLES)])
    data = TensorDataset(features, torch.tensor([toy.target(index) for index in range(SAMPLES)]))
    if args.register_memory:
        register_with_network_card(features)

    def average(gradient: torch.Tensor) -> torch.Tensor:
        total = world.allreduce(array("d", gradient.flatten().tolist()))
        return gradient.new_tensor(total.tolist()).view_as(gradient) / world.size

    model = toy.model()
    model.weight.register_hook(average)
    sampler = DistributedSampler(data, world.size, world.rank, shuffle=False)
    for inputs, targets in DataLoader(data, BATCH_SIZE, sampler=sampler, num_workers=args.workers):
        toy.step(model, inputs, targets)
    job.report(toy.weights(model), expected=toy.expected_weights(SAMPLES, BATCH_SIZE * world.size))


if __name__ == "__main__":
    main()
