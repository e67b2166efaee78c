"""Starts RANKS copies of a script with the environment that torchrun would give them.

It is faster than torchrun, and works on an image whose torchrun is broken. It prints nothing, so
whatever is in the log is the workload's. Usage: python -m harness.inside.launcher RANKS SCRIPT ...
"""

import os
import signal
import sys
from typing import List

# How long the other ranks get, after one has failed, to print their own errors.
GRACE_SECONDS = 2


def launch(ranks: int, command: List[str]) -> int:
    for rank in range(ranks):
        env = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500", "WORLD_SIZE": str(ranks)}
        env.update(os.environ, RANK=str(rank), LOCAL_RANK=str(rank), LOCAL_WORLD_SIZE=str(ranks))
        os.spawnve(os.P_NOWAIT, sys.executable, [sys.executable, *command], env)
    first_failure = 0
    # Any rank that is left ends with the container.
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(first_failure))
    for _ in range(ranks):
        status = os.wait()[1]
        if status and not first_failure:
            killed = os.WIFSIGNALED(status)
            first_failure = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)
            signal.alarm(GRACE_SECONDS)
    return first_failure


if __name__ == "__main__":
    sys.exit(launch(int(sys.argv[1]), sys.argv[2:]))
