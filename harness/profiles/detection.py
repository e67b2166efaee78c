"""Which platform a file is for, by its content."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.core.errors import InputError
from harness.profiles import (
    azureml,
    batch,
    compose,
    docker,
    kubernetes,
    metaflow,
    python_source,
    sagemaker,
    shell,
    skypilot,
    slurm,
    tao,
    toml,
    vertex,
)
from harness.profiles.job import Job
from harness.profiles.shell import Command, Outside
from harness.profiles.tree import Node, load_json, load_yaml
from harness.profiles.values import as_placeholders
from harness.profiles.variables import filled_in

_COMMENT = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_JSON = re.compile(r"\{|\[\s*[{\]]")
_YAML = re.compile(r"""---|%YAML|\{\{|["']?[$\w.-]+["']?[ \t]*:(\s|$)""")
_TOML = re.compile(r"""\[[\w." ]+\]|["']?[\w.-]+["']?[ \t]*=""")
_SHELL = re.compile(r"#!.*sh\b")
_FLOW = re.compile(r"^(from metaflow\b|import metaflow\b|class \w+\(.*FlowSpec)", re.MULTILINE)
_SDK = re.compile(r"^[ \t]*(from|import) .*\b(sagemaker|aiplatform(_v1\w*)?|boto3)\b", re.MULTILINE)
_SBATCH = re.compile(r"^#SBATCH\b", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?[A-Z]+['"]?$""", re.MULTILINE)
_MAY_START_A_JOB = re.compile(r"\b(run|create|srun|sbatch|salloc|apply)\b|<<")


def jobs_in(path: Path, text: str, supplied: Mapping[str, str] | None = None) -> list[Job]:
    """`supplied` are the variables of --set."""
    return _jobs_in(path, text, Outside(supplied or {}), is_embedded=False)


def _jobs_in(path: Path, text: str, outside: Outside, is_embedded: bool) -> list[Job]:
    start = _COMMENT.sub("", text).lstrip()
    if not start and "#SBATCH" not in text:
        raise InputError("it is empty", "Name the file that starts your job.")
    if start.startswith(("```", "//", "/*")):
        raise InputError("it starts with a Markdown fence or a // comment", "Remove that.")
    if not _SHELL.match(text):
        if _YAML.match(start):
            return _of_documents(load_yaml(text), path, outside)
        if _JSON.match(start):
            return _of_documents([_json_or_flow_yaml(text)], path, outside)
        if _FLOW.search(text):
            return metaflow.jobs(text)
        if _SDK.search(text) and not _HERE_DOCUMENT.search(text):
            module = python_source.parse(text)
            if found := [*sagemaker.jobs_of_code(module), *vertex.jobs_of_code(module)]:
                return found
            raise InputError("it makes no training job with keywords", "Name the file that does.")
    return _of_toml_or_script(path, text, start, outside, is_embedded)


def _of_toml_or_script(
    path: Path, text: str, start: str, outside: Outside, is_embedded: bool
) -> list[Job]:
    not_toml = _unrecognised()
    if _TOML.match(start) and not text.startswith("#!") and not _SBATCH.search(text):
        try:
            return [toml.TomlProfile(toml.load(text))]
        except InputError as error:
            not_toml = error
    is_a_script = _MAY_START_A_JOB.search(start) or _SBATCH.search(text)
    if is_a_script and (found := _of_script(path, text, outside, is_embedded)):
        return found
    raise not_toml


def _json_or_flow_yaml(text: str) -> Node:
    if re.match(r"""[{\[\s]+("|$|[\]}])""", text):
        return load_json(text)
    return load_yaml(text)[0]


def _of_documents(roots: list[Node], path: Path, outside: Outside) -> list[Job]:
    for root in roots:
        root.document.expand = filled_in(outside.supplied)
    if any(map(kubernetes.recognises, roots)):
        return kubernetes.jobs(roots)
    for root in roots:
        root.document.refuse_repeats()
    if any(map(skypilot.recognises, roots)):
        return skypilot.jobs(roots, outside)
    if len(roots) > 1:
        raise InputError("it holds several YAML documents", "Save the job in a file of its own.")
    if roots and (found := _of_document(roots[0], path, outside)):
        return found
    raise _unrecognised()


def _of_document(root: Node, path: Path, outside: Outside) -> list[Job]:
    # Before Compose, since such a job may have `services` too.
    if azureml.recognises(root):
        return azureml.jobs(root)
    if compose.recognises(root):
        return compose.jobs(root, path, outside.supplied)
    if tao.recognises(root):
        return [tao.Mounts(root)]
    if batch.recognises(root):
        return batch.jobs(root)
    return sagemaker.jobs(root) or vertex.jobs(root)


def _of_script(path: Path, text: str, outside: Outside, is_embedded: bool) -> list[Job]:
    if found := slurm.jobs(text, outside) if _SBATCH.match(_first_code(text)) else []:
        return found
    commands = shell.commands(text, outside)
    found = [] if is_embedded else [*_embedded(path, commands, outside)]
    found += docker.jobs(commands, outside)
    try:
        found = vertex.jobs_of_commands(commands, path) or found
    except InputError:
        if not found:
            raise
    return found or slurm.jobs(text, outside)


def _first_code(text: str) -> str:
    """The first line that is a directive or a command."""
    match = re.search(r"^(#SBATCH|[ \t]*[^#\s]).*", text, re.MULTILINE)
    return match[0] if match else ""


def _embedded(path: Path, commands: list[Command], outside: Outside) -> Iterator[Job]:
    """A job file that the script writes, or feeds to sbatch or kubectl."""
    # Going backwards leaves each text at the line where it is first seen.
    texts = {one.input: one.line for one in reversed(commands) if one.input}
    for text, line in reversed(texts.items()):
        if _SBATCH.search(text) or re.search(r"^ *(kind|services|workerPoolSpecs):", text, re.M):
            with suppress(InputError):
                yield from _jobs_in(path, "\n" * line + as_placeholders(text), outside, True)


def _unrecognised() -> InputError:
    return InputError(
        "it is not a kind of file that can be read as a job file",
        "Name a script with a `docker run`, `srun` or #SBATCH lines; a Compose, Kubernetes, AWS "
        "Batch, Azure ML, SageMaker, Vertex AI or SkyPilot job; a Metaflow flow; "
        ".tao_mounts.json; or a TOML profile.",
    )
