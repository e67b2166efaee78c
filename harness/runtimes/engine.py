"""The connection to a Docker engine, chosen as the docker command chooses it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.errors import HostError, Unsupported, one_line

if TYPE_CHECKING:
    from docker import APIClient

_SETTINGS = ("CERT_PATH", "CONFIG", "CONTEXT", "HOST", "TLS_VERIFY")
_WAY_OUT = "Start one that this user may reach, or point DOCKER_HOST or a Docker context at one."


def settings() -> dict[str, str]:
    names = (f"DOCKER_{setting}" for setting in _SETTINGS)
    return {name: os.environ[name] for name in names if name in os.environ}


def connect(environment: Mapping[str, str] | None = None) -> "APIClient":
    try:
        import docker
    except ImportError:
        raise Unsupported("docker-py is not installed", "Run `pip install docker`.") from None
    try:
        return docker.from_env(
            environment=dict(os.environ if environment is None else environment)
        ).api
    # docker-py has no one error for a bad address, context, certificate or missing ssh library.
    except Exception as error:
        place = os.environ.get("DOCKER_HOST")
        cause = f"no Docker engine answers{f' at {place}' if place else ''} ({_root_cause(error)})"
        raise Unsupported(cause, _WAY_OUT) from None


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    # The errors of requests are OSErrors.
    except (DockerException, OSError) as error:
        cause = f"the Docker engine failed while {doing}: {_root_cause(error)}"
        raise HostError(cause, "Check it with `docker info`, then run again.") from None


def _root_cause(error: BaseException) -> str:
    """The engine's own explanation, or else the innermost of the errors that requests wraps."""
    if explanation := getattr(error, "explanation", None):
        return one_line(explanation)
    if inner := error.__cause__ or error.__context__:
        return _root_cause(inner)
    return one_line(getattr(error, "strerror", None) or error)
