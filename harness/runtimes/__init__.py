"""What imposes the limits."""

from harness.core.checks import choice
from harness.host.progress import Progress
from harness.runtimes.protocol import Runtime

NAMES = ("runc", "docker")


def check_name(name: str) -> str:
    return choice(name, "runtime", ("auto", *NAMES))


def open_runtime(name: str, progress: Progress) -> Runtime:
    """Raises Unsupported, with the way out, where that runtime does not work on this host."""
    if name == "runc":
        from harness.runtimes.runc.runtime import Runc

        return Runc(progress)
    from harness.runtimes.docker.engine import connect

    client = connect()  # first, since it is what says that docker-py is missing
    from harness.runtimes.docker.runtime import Docker

    return Docker(client, progress)
