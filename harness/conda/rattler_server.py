"""The program that calls py-rattler: a line of JSON in for each request, and one out."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import rattler
from rattler.package import BuildString

Fields = dict[str, Any]


class NoClient(Exception):
    pass


async def install(
    packages: Sequence[Fields], folder: str, final_prefix: str, cache_folder: str, subdir: str
) -> None:
    await rattler.install(
        [_record(**package) for package in packages],
        folder,
        cache_dir=Path(cache_folder),
        platform=rattler.Subdir(subdir),
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
        # Every archive is a file, so no client is used. But rattler makes one, and the default
        # panics on a host that has no certificates, as an offline one may not.
        config=rattler.Config.from_toml("tls-no-verify = true"),
    )


async def releases(package: str, **index: str) -> list[str]:
    records = await _records([package], **index)
    return [str(version) for version in sorted({record.version for record in records})]


async def solve(
    specs: Sequence[str],
    preferred: dict[str, str],
    virtual: Sequence[tuple[str, str, str]],
    **index: str,
) -> list[Fields]:
    """`preferred` names the package of each file that is to be kept if it can be."""
    near = await _records(sorted({*preferred.values()}), **index) if preferred else []
    records = await rattler.solve(
        [rattler.Channel(index["address"])],
        specs,
        gateway=_gateway(index["folder"]),
        platforms=_platforms(index["subdir"]),
        locked_packages=[record for record in near if record.file_name in preferred],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), BuildString(build)
            )
            for name, version, build in virtual
        ],
    )
    return list(map(_package, records))


async def _records(
    names: Sequence[str], address: str, folder: str, subdir: str
) -> list[rattler.RepoDataRecord]:
    channels = [rattler.Channel(address)]
    found = await _gateway(folder).query(channels, _platforms(subdir), names, recursive=False)
    return [record for records in found for record in records]


@cache
def _gateway(folder: str) -> rattler.Gateway:
    try:
        client = rattler.Client.default_client(timeout=300)
    except ValueError:  # whose text is only "builder error"
        raise NoClient from None
    return rattler.Gateway(cache_dir=Path(folder), client=client)


def _platforms(subdir: str) -> list[rattler.Subdir]:
    return [rattler.Subdir(subdir), rattler.Subdir("noarch")]


def _package(record: rattler.RepoDataRecord) -> Fields:
    assert record.sha256, "conda-forge states one for every file"
    return {
        "subdir": record.subdir,
        "file": record.file_name,
        "sha256": record.sha256.hex(),
        "size": record.size or 0,
        "noarch": "python" if record.noarch.python else None,
    }


def _record(identity: Sequence[str], archive: str, **package: Any) -> rattler.RepoDataRecord:
    name, version, build = identity
    record = rattler.PackageRecord(
        name,
        version,
        BuildString(build),
        build_number=0,
        subdir=package["subdir"],
        noarch="python" if package["noarch"] else None,
        sha256=bytes.fromhex(package["sha256"]),
        size=package["size"],
    )
    path = Path(archive)
    return rattler.RepoDataRecord(record, package["file"], path.as_uri(), path.parents[1].as_uri())


_WORK: dict[str, Callable[..., Awaitable[object]]] = {
    "install": install,
    "releases": releases,
    "solve": solve,
}


async def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever rattler prints is no answer
    for line in sys.stdin:
        work, arguments = json.loads(line)
        try:
            answer = {"result": await _WORK[work](**arguments)}
        except BaseException as error:  # a panic is no Exception
            answer = {"kind": type(error).__name__, "text": str(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    asyncio.run(serve())
