"""The connection to a Docker engine, chosen as the docker command chooses it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.core.errors import HostError, Unsupported, one_line
from harness.host.timeouts import TIMEOUT_SCALE

if TYPE_CHECKING:
    from harness.runtimes.docker.client import Client

_SETTINGS = ("DOCKER_CERT_PATH", "DOCKER_CONTEXT", "DOCKER_HOST", "DOCKER_TLS_VERIFY")
_WAY_OUT = "Start one that this user may reach, or point DOCKER_HOST or a Docker context at one."


def settings() -> dict[str, str]:
    return {name: os.environ[name] for name in _SETTINGS if name in os.environ}


def connect(environment: Mapping[str, str] | None = None) -> "Client":
    try:
        from harness.runtimes.docker.client import Client
    except ImportError:
        way_out = "Run `pip install --upgrade docker`."
        raise Unsupported("docker-py is not installed", way_out) from None
    chosen = settings() if environment is None else environment
    try:
        return Client(chosen)
    # docker-py has no one error for a bad address, context or certificate.
    except Exception as error:
        place = chosen.get("DOCKER_HOST")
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
    if isinstance(error, TimeoutError):
        return f"it did not answer in time (if it is only slow, raise {TIMEOUT_SCALE})"
    if isinstance(error, BrokenPipeError | ConnectionResetError):
        return "it closed the connection"
    if inner := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        return _root_cause(inner)
    return one_line(getattr(error, "strerror", None) or error)
