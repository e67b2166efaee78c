"""Imports a tree of host folders into a Docker engine as an image."""

import re
import shlex
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from docker import APIClient
from docker.errors import APIError

from harness.core.errors import HostError, InputError, one_line
from harness.core.sizes import format_size
from harness.host import disk, locks, paths
from harness.host.progress import Progress
from harness.runtimes import owner
from harness.runtimes.docker import imported
from harness.runtimes.docker.engine import engine_errors
from harness.runtimes.docker.imported import REPOSITORY
from harness.runtimes.filesystem import Tree, write_skeleton

_TAG = re.compile(
    r"(?P<repository>([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*)(:(?P<version>\w[\w.-]{0,127}))?"
)


def image_id(client: APIClient, reference: str) -> str | None:
    with engine_errors(f"looking for {reference}"):
        try:
            return str(client.inspect_image(reference)["Id"])
        except APIError as error:
            if error.status_code in (400, 404):  # no such name, or no such image
                return None
            raise


def ensure_imported(client: APIClient, tree: Tree, progress: Progress) -> str:
    """The engine tags an image only once it is whole, so an interrupted import leaves nothing."""
    reference, limit = f"{REPOSITORY}:{tree.label}", imported.limit()
    with disk.writing_to_cache(f"the archive for {reference}"):
        imported.hold(tree.label)
        if found := image_id(client, reference):
            imported.note_use(found)
            return found
        with locks.locked(
            locks.in_cache(f"import-{tree.label}"),
            lambda: progress(f"waiting for another process to import {reference}"),
        ):
            if found := image_id(client, reference):
                return found
            found = _import(client, tree, reference, progress)
            imported.note_import(found)
    imported.trim(client, limit, progress)
    return found


def _import(client: APIClient, tree: Tree, reference: str, progress: Progress) -> str:
    progress(f"importing {reference} into Docker (once, about half a minute)")
    with tempfile.TemporaryFile(dir=paths.cache()) as archive:
        _write_archive(tree, archive)
        progress(f"  sending {format_size(archive.tell())} to the engine")
        archive.seek(0)
        with engine_errors(f"importing {reference}"):
            # Podman ignores a separate tag, keeps only the last change, and keeps quotes.
            env = [f"ENV {name}={shlex.quote(value)}" for name, value in tree.env.items()]
            reply = client.import_image_from_data(
                archive, reference, changes=['CMD ["/bin/bash"]', *env]
            )
    if found := image_id(client, reference):
        return found
    cause = f"the Docker engine did not import {reference}: {one_line(reply)}"
    raise HostError(cause, "Check its free disk space, then run again.")


def split_tag(tag: str) -> tuple[str, str]:
    if not (match := _TAG.fullmatch(tag)):
        raise InputError(f"{tag!r} is not a valid image name", "Write a lower-case NAME[:VERSION].")
    return match["repository"], match["version"] or "latest"


def tag_image(client: APIClient, image: str, repository: str, version: str) -> None:
    with engine_errors(f"tagging {repository}:{version}"):
        client.tag(image, repository, version)


def _write_archive(tree: Tree, file: IO[bytes]) -> None:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(member.mtime)  # rounded up, it would make the bytecode look stale
        return member

    with (
        tarfile.open(fileobj=file, mode="w") as archive,
        tempfile.TemporaryDirectory(dir=owner.own_folder()) as folder,
    ):
        write_skeleton(tree, Path(folder), {})
        for path in sorted(Path(folder).rglob("*")):
            name = str(path.relative_to(folder))
            source = tree.folders.get(f"/{name}")
            archive.add(source or path, name, recursive=bool(source), filter=owned_by_root)
