"""The lines that the scenarios of launching, MPI, fork and DDP logic must and must not match."""

import pytest

from harness.scenario import catalogue
from harness.scenario.symptom import matching_line

SYMPTOMS = {entry.scenario.id: entry.scenario.symptom for entry in catalogue.built_in()}
TORCH = 'File "/usr/lib/python3/dist-packages/torch'
LISTEN = "RuntimeError: The server socket has failed to listen on any local network address."
ADDRESS_IN_USE = [
    "RuntimeError: Address already in use",
    "The server socket has failed to bind to [::]:29400 (errno: 98 - Address already in use).",
    f"{LISTEN} port: 29500, code: -98, name: EADDRINUSE, message: address already in use",
]
OTHER_SOCKETS = [
    "The server socket cannot be initialized on [::]:29500 (errno: 97 - Address family",
    "OSError: [Errno 98] Address already in use",
]

# For each scenario: the lines that are its symptom, and lines that only look like it.
LINES = {
    "mpi-root": (
        [f"{name} has detected an attempt to run as root." for name in ("mpiexec", "prterun")],
        ["WARNING: Running pip as the 'root' user", "mpirun --allow-run-as-root -np 2 train.py"],
    ),
    "mpi-slots": (
        [
            "There are not enough slots available in the system to satisfy the 4 slots",
            "Either there are not enough slots available in the system to launch",
        ],
        ["Alternatively, you can use the --oversubscribe option to ignore the"],
    ),
    "gloo-ifname": (
        [
            "[enforce fail at tcp/device.cc:88] ifa != nullptr. Unable to find address for: eth0",
            "ifa != nullptr. Unable to find address for: ^lo",
            "RuntimeError: Unable to find address for: ib0",
        ],
        [
            "[enforce fail at tcp/device.cc:127] rp != nullptr. Unable to find address for: dgx-1",
            "rp != nullptr. Unable to find address for: engine1",
            "Unable to resolve hostname to a (local) address. Using the loopback address",
        ],
    ),
    "port-in-use": (ADDRESS_IN_USE, OTHER_SOCKETS),
    "double-launch": (ADDRESS_IN_USE, OTHER_SOCKETS),
    "rendezvous-world-size": (
        [
            "DistStoreError: Timed out after 601 seconds waiting for clients. 1/2 clients joined.",
            f'{TORCH}/distributed/rendezvous.py", line 241 in _env_rendezvous_handler',
        ],
        # An ordinary traceback passes through the same frame, and has a comma.
        [f'{TORCH}/distributed/rendezvous.py", line 241, in _env_rendezvous_handler'],
    ),
    "mpi-exception-hang": (
        ['File "/ddp-harness/workload/workload.py", line 17 in sum_over_ranks'],
        ['File "/ddp-harness/workload/workload.py", line 7 in <module>'],
    ),
    "fork-openmp": (
        ['File "/ddp-harness/workload/workload.py", line 16 in mean_of_pixels'],
        ['File "/usr/lib/python3.11/multiprocessing/pool.py", line 861 in next'],
    ),
    "spawn-main-guard": (
        ["An attempt has been made to start a new process before the"],
        ["RuntimeError: DataLoader worker (pid(s) 12) exited unexpectedly"],
    ),
    "spawn-unpicklable": (
        [
            "AttributeError: Can't pickle local object 'loaders.<locals>.worker_init_fn'",
            "AttributeError: Can't get local object 'main.<locals>.<lambda>'",
            "_pickle.PicklingError: Can't pickle <function <lambda> at 0x7f00>: attribute lookup",
        ],
        ["_pickle.UnpicklingError: invalid load key, 'v'."],
    ),
    "ddp-unused-parameters": (
        ["RuntimeError: Expected to have finished reduction in the prior iteration before"],
        ["find_unused_parameters=True was specified in DDP constructor, but did not find any"],
    ),
    "ddp-uneven-inputs": (
        [f'{TORCH}/autograd/__init__.py", line 251 in backward'],
        [f'{TORCH}/autograd/__init__.py", line 251, in backward'],
    ),
    "ddp-ready-twice": (
        [
            "RuntimeError: Expected to mark a variable ready only once. This error is caused by",
            "Parameter at index 753 has been marked as ready twice.",
        ],
        ["torch.utils.checkpoint: the use_reentrant parameter should be passed explicitly."],
    ),
    "ddp-collective-mismatch": (
        [
            "RuntimeError: Detected mismatch between collectives on ranks. Rank 2 is running",
            f'{TORCH}/nn/parallel/distributed.py", line 2041 in _sync_buffers',
        ],
        [f'{TORCH}/distributed/distributed_c10d.py", line 3703 in barrier'],
    ),
    "checkpoint-race": (
        ["PytorchStreamReader failed reading zip archive: failed finding central directory"],
        ["PytorchStreamWriter failed writing file data/0: file write failed"],
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_signature(name):
    own, others = LINES[name]
    assert [line for line in own + others if matching_line(SYMPTOMS[name], [line])] == own
