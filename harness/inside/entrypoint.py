"""Finds out how a container of the image would start, without starting the user's training.

The entrypoint is tried with a program of ours as its argument, which tells of what it was given.
Usage: python -m harness.inside.entrypoint JSON WORD..., where the JSON has the keys `command`,
`folder`, `seconds`, `private`, `named` and `is_image`.
"""

import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any, Callable, Dict, List, Optional

from harness.inside import handover, here, job, layout, procfs, secrecy, wrappers
from harness.inside.disk_search import libraries_on_disk

_SEEN_FILE = layout.ROOT + "/seen.json"
_SIGNALLED_FILE = layout.ROOT + "/signalled"
# These differ from one container to the next, or are the harness's own.
_INCIDENTAL = re.compile(r"HOSTNAME|(OLD)?PWD|SHLVL|_|NVIDIA_VISIBLE_DEVICES|DDP_HARNESS_\w+")
# Of a CI job's variables only these are kept in a record: any other may be a secret.
_OF_TRAINING = re.compile(
    r"(LD_LIBRARY_)?PATH|LD_PRELOAD|HOME|LANG|LC_\w+|PYTHON\w+|(LOCAL_)?(RANK|WORLD_SIZE)"
    r"|(NCCL|GLOO|UCX|OMPI|OPAL|PMIX|PRTE|FI|I_MPI|MPICH|OMP|MKL|OPENBLAS|ONEDNN|MALLOC)_\w*"
    r"|(MASTER|PET|PYTORCH|TORCH|TORCHDYNAMO)_\w+|(CUDA|HIP)_LAUNCH_BLOCKING"
)
_LAUNCHERS = ("torchrun", "accelerate", "deepspeed", "horovodrun")
_MOST_VARIABLES, _MOST_CHARACTERS = 900, 1000


def examine(words: List[str], asked: Dict[str, Any]) -> Dict[str, Any]:
    _be_as_process_1(asked["folder"])
    count = wrappers.handing_over(words)
    wrapper, own = words[:count], words[count:]
    found: Dict[str, Any] = {"on_disk": libraries_on_disk() if asked["is_image"] else {}}
    seen = None
    holders = [" ".join(words), *(os.environ.get(name, "") for name in asked["private"])]
    secrets = [os.environ.get(name, "") for name in asked["secret"]]
    secrets += [part for text in holders for part in secrecy.secrets_in(text)]
    if words:
        found["cannot_execute"] = _why_not(words[0], os.environ.get("PATH"))
    if wrapper and not found["cannot_execute"]:
        found.update(_trial(wrapper, asked["seconds"], secrets))
        seen = json.loads(procfs.text(_SEEN_FILE) or "null")
    found["handing_over"] = count if seen else 0
    scripts = [text for text in map(wrappers.text_of, wrapper) if text]
    is_shells = bool(own[1:]) and wrappers.is_shell(own[0])
    found["is_script"] = bool(scripts)
    found["is_idle"] = bool(own) and wrappers.is_idle(own[-1 if is_shells else 0], is_shells)
    # A shell takes the next word for a script or a line, and a script may take it for a keyword.
    reads_it = any(map(wrappers.is_shell, wrapper)) or any(re.search(r"\$\{?1", s) for s in scripts)
    names_a_program = (seen or not wrapper) and not reads_it and not found.get("cannot_execute")
    seen = seen or _surroundings()
    seen["env"] = {
        name: secrecy.without_known(value, secrets)
        for name, value in seen["env"].items()
        if name not in asked["private"]
    }
    if here.SHARES_SHM:  # it is in no container, and has the variables of whoever started it
        named = {*asked["named"], *filter(_OF_TRAINING.fullmatch, seen["env"])}
        seen["env"] = {name: value for name, value in seen["env"].items() if name in named}
    if names_a_program:
        found.update(_program([*own, *asked["command"]], seen["path"], seen["folder"]))
    on_the_path = [name for name in _LAUNCHERS if shutil.which(name, path=seen["path"])]
    return {**found, **seen, "launchers": on_the_path}


def tell() -> None:
    """What the entrypoint hands over to. It then waits for the SIGTERM of a platform."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    with open(_SEEN_FILE + ".part", "w") as file:
        json.dump(_surroundings(), file)
    os.rename(file.name, _SEEN_FILE)
    signal.sigwait([signal.SIGTERM])
    open(_SIGNALLED_FILE, "w").close()


def _be_as_process_1(folder: Optional[str]) -> None:
    """Undoes what a workload of the harness is given."""
    os.chdir(os.readlink(f"/proc/{os.getppid()}/cwd"))
    with suppress(OSError):  # the platform would make it, or mount it
        os.chdir(folder or ".")
    if os.environ.get("PET_MASTER_PORT") == str(here.MASTER_PORT) != "29500":
        del os.environ["PET_MASTER_PORT"]
    own = os.environ.pop("PYTHONPATH").partition(os.pathsep)[2]
    os.environ.update({"PYTHONPATH": own} if own else {})


def _surroundings() -> Dict[str, Any]:
    names = [name for name in sorted(os.environ) if not _INCIDENTAL.fullmatch(name)]
    accounts = (one.pw_name for one in pwd.getpwall() if one.pw_uid == os.getuid())
    return {
        "env": {name: _kept(name, os.environ[name]) for name in names[:_MOST_VARIABLES]},
        "path": os.environ.get("PATH", os.defpath),
        "user": next(accounts, str(os.getuid())),
        "folder": os.getcwd(),
        "can_write_folder": os.access(".", os.W_OK),
    }


def _kept(name: str, value: str) -> str:
    return secrecy.shown_value(name, value)[:_MOST_CHARACTERS]


def _why_not(program: str, path: Optional[str]) -> Optional[str]:
    """Why the kernel would not execute that, where its file shows it."""
    file = shutil.which(program, path=path)
    if not file:
        if "/" in program and os.path.exists(program):
            return f"{program} is not executable for this user"
        if "/" in program and _is_shut_away(program):
            return f"{program} is out of reach for this user"
        return f"there is no {program}" + ("" if "/" in program else " on the PATH")
    head = procfs.head(os.path.realpath(file), 256) or b"\x7fELF"  # it need not be readable
    line = head.partition(b"\n")[0].decode("utf-8", "replace")
    if not line.startswith("#!"):
        return None if head.startswith(b"\x7fELF") else f"{program} does not begin with #!"
    if line.endswith("\r"):
        return f"{program} has Windows line ends: {line!r}"
    interpreter = (line[2:].split() or [""])[0]
    return None if os.path.exists(interpreter) else f"{program} needs the absent {interpreter}"


def _is_shut_away(path: str) -> bool:
    """Then it may well be there."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _trial(wrapper: List[str], seconds: float, secrets: List[str]) -> Dict[str, Any]:
    """Output goes to a file, since a service that the entrypoint starts would hold a pipe open."""
    command = [*wrapper, handover.write_program("entrypoint", "tell")]
    with tempfile.TemporaryFile(dir=layout.ROOT) as output:
        try:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        except OSError as error:
            return {"cannot_execute": f"{wrapper[0]}: {error.strerror}"}
        _wait(lambda: os.path.exists(_SEEN_FILE) or process.poll() is not None, seconds)
        code = process.poll()
        if os.path.exists(_SEEN_FILE):
            process.terminate()
            _wait(lambda: os.path.exists(_SIGNALLED_FILE), seconds / 12)
        output.seek(max(os.fstat(output.fileno()).st_size - 4000, 0))
        lines = output.read(4000).decode("utf-8", "replace").strip().splitlines() or [""]
    said = secrecy.withheld(secrecy.without_known(lines[-1], secrets))
    passes_signals = os.path.exists(_SIGNALLED_FILE)
    return {
        "was_tried": True,
        "exit_code": code,
        "last_line": said,
        "passes_signals": passes_signals,
    }


def _wait(is_over: Callable[[], bool], seconds: float) -> None:
    give_up = time.monotonic() + seconds
    while not is_over() and time.monotonic() < give_up:
        time.sleep(0.01)


def _program(words: List[str], path: str, folder: str) -> Dict[str, Any]:
    """What the job would run, and what it would miss."""
    if not words or not re.fullmatch(r"[\w./+-]+", words[0]):
        return {}
    program = os.path.join(folder, words[0]) if "/" in words[0] else words[0]
    found: Dict[str, Any] = {"program": program, "cannot_run": _why_not(program, path)}
    name, beside = os.path.basename(program), os.path.join(os.path.dirname(program), "python")
    is_launcher = re.fullmatch(wrappers.LAUNCHER, name)
    if is_launcher and "/" in program and not found["cannot_run"]:
        python = program if name.startswith("python") else beside
        found["python"] = python if os.path.exists(python) else None
    scripts = [word for word in words[1:] if re.fullmatch(r"[\w./-]+\.(py|sh)", word)]
    if scripts and (is_launcher or name in ("sh", "bash")) and not {"-m", "-c"} & {*words}:
        script = os.path.normpath(os.path.join(folder, scripts[0]))
        found["missing_script"] = None if os.path.exists(script) else script
        if _is_shut_away(script) and not found["cannot_run"]:
            found["cannot_run"] = f"{script} is out of reach for this user"
    return found


if __name__ == "__main__":
    job.report(examine(sys.argv[2:], json.loads(sys.argv[1])), expected=None)
