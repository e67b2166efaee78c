"""`ddp-harness profile`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness import profiles
from harness.cli.options import JsonFile, Settings, answer, check_json_file
from harness.core.limits import UNLIMITED
from harness.core.sizes import format_size
from harness.core.words import UNKNOWN_WORD
from harness.profiles.files import title_of
from harness.profiles.profile import Origin, Profile
from harness.profiles.titles import title
from harness.reports.printable import printable


def profile(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The file that starts your job, or -.")
    ],
    select: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The service, container or step, if there are several."),
    ] = None,
    json_file: JsonFile = None,
    settings: Settings = None,
) -> None:
    check_json_file(json_file, job_file=file)
    found = profiles.read_profile(file, select, settings or ())
    document = {key: v for key, v in asdict(found).items() if key not in ("path", "source")}
    answer(json_file, document, printable(_describe(found)))


def _describe(found: Profile) -> str:
    def limit(name: str, value: object) -> list[str]:
        return [f"{value}{found.remark_on(name)}"]

    ulimits = (
        f"{name}={_bound(soft)}" + ("" if soft == hard else f":{_bound(hard)}")
        for name, (soft, hard) in found.ulimits.items()
    )
    rows = {
        "shm": limit("shm", format_size(found.shm) if isinstance(found.shm, int) else "the host's"),
        "memory": limit("memory", format_size(found.memory) if found.memory else "no limit"),
        "swap": found.swap and ["unlimited" if found.swap < 0 else format_size(found.swap)],
        "OOM killer": not found.oom_killer and ["off"],
        "cpus": limit("cpus", f"{found.cpus:g}" if found.cpus else "no limit"),
        "pids": limit("pids", found.pids or "no limit"),
        "gpus": limit("gpus", found.gpus or "none asked for"),
        "gpu vendor": found.gpu_vendor and [found.gpu_vendor],
        "arch": found.architecture and [found.architecture],
        "ranks": found.ranks and [found.ranks],
        "nodes": found.nodes and [found.nodes],
        "ulimits": list(ulimits),
        "cap_add": found.cap_add and [", ".join(found.cap_add)],
        "cap_drop": found.cap_drop and [", ".join(found.cap_drop)],
        "seccomp": [found.seccomp],
        "user": [found.user or "the image's"],
        "root": ["read-only" if found.read_only else "writable"],
        "/tmp": found.tmp_noexec and ["noexec"],
        "entrypoint": _words(found.entrypoint),
        "command": _words(found.command),
        "folder": found.working_folder and [_one_line(found.working_folder)],
        "mounts": list(map(_one_line, found.mounts)),
        "origins": [_one_line(_origin(target, one)) for target, one in found.origins.items()],
        "env": [f"{k}={_one_line(v)}" for k, v in found.env.items()],
        "assumed": found.assumed,
        "dropped": found.dropped,
    }
    heading = ", ".join(filter(None, (title(found.platform), found.selected)))
    lines = [f"{title_of(found.path)} ({heading})"]
    for label, entries in rows.items():
        for index, entry in enumerate(entries if isinstance(entries, list | tuple) else ()):
            lines.append(f"  {'' if index else label:<10}  {entry}")
    return "\n".join(lines)


def _origin(target: str, origin: Origin) -> str:
    return f"{target} from {origin.path}" if origin.path else f"{target} ({origin.kind})"


def _words(words: tuple[str, ...] | None) -> list[str]:
    quoted = (word if word == UNKNOWN_WORD else shlex.quote(word) for word in words or ())
    return [] if words is None else [_one_line(" ".join(quoted)) or "none"]


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _bound(value: int) -> str:
    return "unlimited" if value == UNLIMITED else str(value)
