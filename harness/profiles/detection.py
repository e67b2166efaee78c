"""Which platform a file is for, by its content."""

import re
from pathlib import Path

from harness.core.errors import InputError
from harness.profiles import (
    azureml,
    batch,
    compose,
    docker,
    kubernetes,
    metaflow,
    shell,
    slurm,
    tao,
    toml,
)
from harness.profiles.job import Job
from harness.profiles.tree import Node, load_json, load_yaml

_COMMENT = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_JSON = re.compile(r"\{|\[\s*[{\]]")
_YAML = re.compile(r"""---|%YAML|\{\{|["']?[$\w.-]+["']?[ \t]*:(\s|$)""")
_TOML = re.compile(r"""\[[\w." ]+\]|["']?[\w.-]+["']?[ \t]*=""")
_FLOW = re.compile(r"^(from metaflow\b|import metaflow\b|class \w+\(.*FlowSpec)", re.MULTILINE)
_SBATCH = re.compile(r"^#SBATCH\b", re.MULTILINE)
_CONTAINER_COMMAND = re.compile(r"\b(run|create)\b")


def jobs_in(path: Path, text: str) -> list[Job]:
    start = _COMMENT.sub("", text).lstrip()
    if not start and "#SBATCH" not in text:
        raise InputError("it is empty", "Name the file that starts your job.")
    if start.startswith(("```", "//", "/*")):
        raise InputError("it starts with a Markdown fence or a // comment", "Remove that.")
    if _FLOW.search(text) and not re.match(r"#!.*sh\b", text):
        return metaflow.jobs(text)
    if not text.startswith("#!"):
        if _YAML.match(start):
            return _of_documents(load_yaml(text), path)
        if _JSON.match(start):
            return _of_documents([_json_or_flow_yaml(text)], path)
    return _of_code(text, start)


def _json_or_flow_yaml(text: str) -> Node:
    if re.match(r"""[{\[\s]+("|$|[\]}])""", text):
        return load_json(text)
    return load_yaml(text)[0]


def _of_documents(roots: list[Node], path: Path) -> list[Job]:
    if any(map(kubernetes.recognises, roots)):
        return kubernetes.jobs(roots)
    if len(roots) > 1:
        raise InputError("it holds several YAML documents", "Save the job in a file of its own.")
    for root in roots:
        if compose.recognises(root):
            return compose.jobs(root, path)
        if tao.recognises(root):
            return [tao.Mounts(root)]
        if batch.recognises(root):
            return batch.jobs(root)
        if azureml.recognises(root):
            return azureml.jobs(root)
    raise _unrecognised()


def _of_code(text: str, start: str) -> list[Job]:
    if _SBATCH.search(text):
        commands = shell.commands(text)
        # A container of Docker's is outside the job's cgroup, so its own limits are what count.
        return docker.jobs(commands) or slurm.jobs(text, commands)
    not_toml = _unrecognised()
    if _TOML.match(start) and not text.startswith("#!"):
        try:
            return [toml.TomlProfile(toml.load(text))]
        except InputError as error:
            not_toml = error
    if _CONTAINER_COMMAND.search(start) and (runs := docker.jobs(shell.commands(text))):
        return runs
    raise not_toml


def _unrecognised() -> InputError:
    return InputError(
        "it is not a kind of file that can be read as a profile",
        "Name a script with a `docker run` or #SBATCH lines, a Compose, Kubernetes, AWS Batch or "
        "Azure ML file, a Metaflow flow, .tao_mounts.json, or a TOML profile.",
    )
