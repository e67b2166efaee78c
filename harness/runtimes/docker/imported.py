"""Keeps the images that this cache has imported into an engine within their limit.

An engine is shared with other users and other caches. So each import leaves a note in the cache,
and an image without one is never removed.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import APIError, NotFound

from harness.core.sizes import GIB, format_size
from harness.host import disk, locks, paths
from harness.host.disk import Freed
from harness.host.progress import Progress
from harness.runtimes.docker.engine import engine_errors

REPOSITORY = "ddp-harness/stack"
LIMIT = "DDP_HARNESS_IMAGES_LIMIT"
DEFAULT_LIMIT = 20 * GIB

_Listed = dict[str, Any]


def limit() -> int:
    return disk.limit(LIMIT, DEFAULT_LIMIT)


def hold(label: str) -> None:
    """From here until this process exits, that image is not evicted."""
    locks.share_until_exit(_lock_on(label))


def note_import(image: str) -> None:
    _note_of(image).parent.mkdir(exist_ok=True)
    _note_of(image).touch()


def note_use(image: str) -> None:
    disk.note_use(_note_of(image))


def trim(client: APIClient, within: int, progress: Progress) -> None:
    """An image that the user has tagged too is theirs, and does not count."""
    images = [image for image in _ours(client) if len(image["RepoTags"]) == 1]
    size = sum(image["Size"] for image in images)
    for image in images:
        if size > within and (freed := _remove(client, image)):
            size -= image["Size"]
            progress(f"to keep the imported images within {format_size(within)}, {freed}")


def remove_all(client: APIClient) -> Iterator[Freed]:
    yield from filter(None, (_remove(client, image) for image in _ours(client)))


def tags(client: APIClient) -> list[str]:
    """Whoever imported them."""
    return [tag for image in _listed(client) for tag in _tags_of(image)]


def _listed(client: APIClient) -> list[_Listed]:
    with engine_errors("listing images"):
        return [image for image in client.images(REPOSITORY) if _tags_of(image)]


def _ours(client: APIClient) -> list[_Listed]:
    """The least recently used first. A filtered list shows only the tags that match it."""
    images = []
    for image in _listed(client):
        if _note_of(image["Id"]).exists():
            with engine_errors("listing images"), suppress(NotFound):  # evicted meanwhile
                images.append({**image, "RepoTags": client.inspect_image(image["Id"])["RepoTags"]})
    return sorted(images, key=lambda image: disk.last_use(_note_of(image["Id"])))


def _remove(client: APIClient, image: _Listed) -> Freed | None:
    tag = _tags_of(image)[0]
    with locks.if_free(_lock_on(tag.rpartition(":")[2])) as free, engine_errors(f"removing {tag}"):
        if not free:
            return None
        try:
            steps = client.remove_image(tag)
        except APIError as error:
            if error.is_client_error():  # a container has it, or it is gone already
                return None
            raise
        _note_of(image["Id"]).unlink(missing_ok=True)
    deleted = any(step.get("Deleted") for step in steps or ())
    return Freed(f"the image {tag}", image["Size"] if deleted else 0)


def _tags_of(image: _Listed) -> list[str]:
    """Podman puts localhost/ or docker.io/ before a name that has no registry."""
    tags = image["RepoTags"] or ()
    names = (tag.removeprefix("localhost/").removeprefix("docker.io/") for tag in tags)
    return [tag for tag in names if tag.startswith(f"{REPOSITORY}:")]


def _note_of(image: str) -> Path:
    return paths.cache() / "images" / image.rpartition(":")[2]


def _lock_on(label: str) -> Path:
    return locks.in_cache(f"use-image-{label}")
