"""What is under test."""

import os
import re
import sys
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from harness.core.errors import InputError
from harness.host.progress import Progress
from harness.scenario.devices import REFERENCE
from harness.targets.protocol import Target

DEFAULT = REFERENCE

_ON_DISK = ("oci", "oci-archive", "docker-archive", "rootfs")
_REGISTRY = "docker://"
_TAG = re.compile(r"\w[\w.-]*")


def resolve(name: str, runtime: str, progress: Progress, architecture: str | None = None) -> Target:
    """Checks that the target exists and suits the runtime. Builds, pulls and starts nothing.

    `architecture` is the job file's, by which a cluster's image is taken from an index.
    """
    kind, colon, rest = name.partition(":")
    target: Target
    if colon and kind == "stack":
        from harness.targets.stack import Stack

        target = Stack(rest, progress)
    elif colon and kind == "env":
        from harness.targets.environment import Environment

        target = Environment(rest)
    elif name.startswith(_REGISTRY):
        from harness.images.image import Destination
        from harness.targets.packed import in_registry

        destination = Destination(runtime, architecture)
        target = in_registry(name.removeprefix(_REGISTRY), destination, progress)
    elif colon and kind in _ON_DISK:
        target = _on_disk(name, kind, rest, runtime, architecture, progress)
    elif name.endswith(".sif") and (not colon or os.path.exists(name)):
        target = _on_disk(name, "sif", name, runtime, architecture, progress)
    else:
        target = _in_engine(name, runtime, progress)
    if runtime not in ("auto", *target.runtimes):
        raise InputError(f"{name} cannot run under {runtime}", _way_to(runtime, target))
    return target


def places_of(name: str) -> list[str]:
    """The files and folders of this host that a target may be, without opening any."""
    kind, _, rest = name.partition(":")
    if kind == "tao":
        texts = [rest.partition("@")[2]]
    elif kind in ("env", *_ON_DISK):
        texts = [rest, *(rest[: colon.start()] for colon in re.finditer(":", rest))]
    else:
        texts = [name] if name.endswith(".sif") else []
    return [*filter(os.path.exists, map(os.path.expanduser, texts))]


def _on_disk(
    name: str, kind: str, text: str, runtime: str, architecture: str | None, progress: Progress
) -> Target:
    from harness.images.image import Destination
    from harness.targets.packed import on_disk

    # PATH:TAG, where either may have a colon of its own.
    ends = [colon.start() for colon in re.finditer(":", text) if kind not in ("rootfs", "sif")]
    for end in (len(text), *reversed(ends)):
        if os.path.exists(path := os.path.expanduser(text[:end])):
            destination = Destination(runtime, architecture)
            return on_disk(name, kind, Path(path), text[end + 1 :], destination, progress)
    if _TAG.fullmatch(text):  # then the whole is also the name of an image, such as rootfs:v1
        with suppress(InputError):
            return _in_engine(name, runtime, progress)
    cause = f"{name} cannot be used: there is no {text or 'path after the colon'}"
    raise InputError(cause, "Check the path.")


def _in_engine(name: str, runtime: str, progress: Progress) -> Target:
    from harness.targets.image import ImageTarget

    kind, colon, rest = name.partition(":")
    if colon and kind == "tao":
        from harness.targets.tao import image_of

        if runtime not in ("auto", "docker"):
            cause = f"{name} is an image in Docker's engine, which {runtime} cannot run"
            raise InputError(cause, f"Use --runtime docker, or name the image {_REGISTRY}REF.")
        reference, suggestion = image_of(rest, progress), None
    else:
        reference, suggestion = rest if colon and kind == "image" else name, _other_reading(name)
    if runtime in ("auto", "docker"):
        return ImageTarget(name, reference, suggestion)
    way_out = f"Use --runtime docker, or name it {_REGISTRY}{reference} if it is in a registry."
    cause = f"target {name!r} is read as an image in Docker's engine, which {runtime} cannot run"
    raise InputError(cause, suggestion or (_as_a_process() if runtime == "process" else way_out))


def _way_to(runtime: str, target: Target) -> str:
    or_else = f"use --runtime {target.runtimes[0]}."
    if runtime == "kubernetes":
        return f"Push it to a registry as an image and name it {_REGISTRY}REF, or {or_else}"
    if runtime == "docker" and target.config:
        return f"Pull or load it into the engine and give its name there, or {or_else}"
    return _as_a_process() if runtime == "process" else or_else.capitalize()


def _as_a_process() -> str:
    return f"Run the harness inside it, with a target env:PATH, such as env:{sys.prefix} here."


def _other_reading(name: str) -> str | None:
    """Any slip in a target's name is still the name of an image."""
    from harness.targets.definition import stack_names

    kind, colon, rest = name.partition(":")
    if colon and kind.lower() == "tao":  # so short a word is close to the names of real images
        return f"Did you mean tao:{rest}?"
    if colon and (close := get_close_matches(kind, ["stack", "env"], n=1, cutoff=0.65)):
        return f"Did you mean {close[0]}:{rest}?"
    if close := get_close_matches(name.partition("+")[0], stack_names(), n=1, cutoff=0.75):
        return f"Did you mean stack:{close[0]}?"
    return f"Did you mean env:{name}?" if name.startswith((".", "/", "~")) else None
