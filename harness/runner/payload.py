"""All that a node's supervisor is sent: its plan, the harness's own files and the workload's.

A specification speaks of /ddp-harness, node0 and port 29500. Those are the node's only in a
container of the harness's own, and elsewhere give way here to what its runtime found.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from harness.core.location import Location
from harness.core.spec import NodeSpec, Spec
from harness.host import paths
from harness.inside import here, layout
from harness.runner.launchers import RENDEZVOUS_PORT
from harness.runner.own_job import HOSTS_FILE

_OUR_PATH = re.compile(rf"(?<![\w./~-]){layout.ROOT}(?=/(lib|workload|serve|dial)(/|$))")
_OUR_NODE = re.compile(rf"(?<![\w./-]){layout.NODE_NAME}(\d+)(?![\w./-])")
_OUR_PORT = re.compile(r"^(--master_port=|--rdzv_endpoint=.*:|)(\d+)$")


def payload(node: NodeSpec, spec: Spec, grace: float, shell_key: str, at: Location) -> bytes:
    root = at.root or layout.ROOT
    node = relocated(node, at)
    workload = {f"{layout.WORKLOAD_FOLDER}/{name}": text for name, text in node.files.items()}
    files = {**library(), **(_tracer() if node.tracing else {}), **workload}
    files[f"{layout.LIBRARY_FOLDER}/harness/inside/here.py"] = _here(at, shell_key)
    plan = {
        **supervisors_plan(node, spec, grace),
        "files": {root + path.removeprefix(layout.ROOT): text for path, text in files.items()},
        "library": root + layout.LIBRARY_FOLDER.removeprefix(layout.ROOT),
        "new_root": at.root,
    }
    if node.confinement == "runtime":
        plan["restraints"] = {
            "ulimits": {**at.ulimits, **(node.limits.ulimits or {})},
            "cores": node.limits.cores,
            "denied_syscalls": node.limits.denied_syscalls,
        }
    return json.dumps(plan).encode() + b"\n"


def supervisors_plan(node: NodeSpec, spec: Spec, grace: float) -> dict[str, Any]:
    """All that a node's supervisor is told, but for the files."""
    return {
        "library": layout.LIBRARY_FOLDER,
        "entry": node.entry and asdict(node.entry),
        "command": node.command,
        "unset": node.unset,
        "default_env": node.default_env,
        "env": node.env,
        "private_env": node.private_env,
        "ranks": node.ranks,
        "tracing": node.tracing and asdict(node.tracing),
        "has_peers": len(spec.nodes) > 1,
        "network": node.network and asdict(node.network),
        "points": sorted({one.strike.point for one in spec.nodes if one.strike}),
        "patience": node.patience,
        "deadline": node.deadline,
        "last_deadline": node.deadline + grace + 1,
        "core_dumps": "core" in (node.limits.ulimits or {}),
    }


def relocated(node: NodeSpec, at: Location) -> NodeSpec:
    """In the words of the user's own job, and in its variables, text stays text."""
    ports = _ports(at)

    def path(text: str) -> str:
        return _OUR_PATH.sub(lambda _: at.root or layout.ROOT, text)

    def host(text: str) -> str:
        names = dict(enumerate(at.hosts))
        return _OUR_NODE.sub(lambda found: names.get(int(found[1]), found[0]), text)

    def port(text: str) -> str:
        return _OUR_PORT.sub(lambda found: found[1] + ports.get(found[2], found[2]), text)

    def word(text: str) -> str:
        return path(text if node.tracing else host(port(text) if "=" in text else text))

    def variables(env: Mapping[str, str]) -> dict[str, str]:
        kinds = {"MASTER_ADDR": host, "MASTER_PORT": port}
        return {name: kinds.get(name.removeprefix("PET_"), path)(v) for name, v in env.items()}

    # torchrun takes this for --master_port, where its words have none.
    free_port = {"PET_MASTER_PORT": ports[str(here.MASTER_PORT)]} if ports else {}
    folder = node.tracing.folder if node.tracing else None
    return replace(
        node,
        command=tuple(map(word, node.command)),
        env=variables(node.env),
        default_env={**free_port, **node.default_env},
        files={name: host(t) if name == HOSTS_FILE else t for name, t in node.files.items()},
        tracing=node.tracing and replace(node.tracing, folder=folder and path(folder)),
    )


def _ports(at: Location) -> dict[str, str]:
    usual = (here.MASTER_PORT, RENDEZVOUS_PORT, here.SHELL_PORT) if at.first_port else ()
    return {str(port): str((at.first_port or 0) + index) for index, port in enumerate(usual)}


def _here(at: Location, shell_key: str) -> str:
    ports = _ports(at)
    values = {
        "ROOT": at.root or layout.ROOT,
        "HOSTS": list(at.hosts),
        "MASTER_PORT": int(ports.get(str(here.MASTER_PORT), here.MASTER_PORT)),
        "SHELL_PORT": int(ports.get(str(here.SHELL_PORT), here.SHELL_PORT)),
        "CGROUP": at.cgroup,
        "SHARES_SHM": at.shares_shm,
        "SHELL_KEY": shell_key,
    }
    return "".join(f"{name} = {value!a}\n" for name, value in values.items())


@cache
def library() -> dict[str, str]:
    package, inside = f"{layout.LIBRARY_FOLDER}/harness", paths.PACKAGE / "inside"
    sources = [*inside.glob("*.py"), *inside.glob("*.sh")]
    files = {f"{package}/inside/{source.name}": source.read_text() for source in sources}
    files[f"{layout.LIBRARY_FOLDER}/sitecustomize.py"] = files[f"{package}/inside/sitecustomize.py"]
    return {f"{package}/__init__.py": "", **files}


@cache
def _tracer() -> dict[str, str]:
    package = f"{layout.LIBRARY_FOLDER}/harness/inside/tracing"
    sources = (paths.PACKAGE / "inside" / "tracing").glob("*.py")
    files = {f"{package}/{source.name}": source.read_text() for source in sources}
    return {**files, f"{layout.SITE_FOLDER}/sitecustomize.py": files[f"{package}/site.py"]}
