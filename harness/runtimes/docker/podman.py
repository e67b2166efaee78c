"""Where Podman's socket differs from the Engine API that it imitates."""

import hashlib
from collections.abc import Mapping
from typing import Any

from harness.core.errors import Unsupported
from harness.host import paths
from harness.runtimes.docker.client import Client
from harness.runtimes.protocol import Obstacle

# It takes a request for NVIDIA's driver without a word, and hands out nothing.
NO_GPUS = Obstacle("gpus", "Podman's socket hands out no GPU", "Use --runtime runc, or Docker.")
# Under a read-only root it makes each of these a writable tmpfs, unless it is given as a mount.
READ_ONLY_FOLDERS = dict.fromkeys(("/run", "/tmp", "/var/tmp"), "ro")


def is_podman(info: Mapping[str, Any]) -> bool:
    return "BuildahVersion" in info


def check_reachable(client: Client) -> None:
    if not client.is_local:
        raise Unsupported(
            "Podman reads a system-call filter only from a file on its own machine",
            "Run the harness there, with DOCKER_HOST at Podman's Unix socket.",
        )


def filter_file(text: str) -> str:
    """Podman takes a path where Docker takes the filter itself."""
    path = paths.cache() / "filters" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    paths.write_atomically(path, text)
    return str(path)
