"""Finds what is installed in the target, without importing it.

A library that is present and damaged has to count as present: the control run then fails, and
the target is `broken` rather than `not-applicable`.
"""

import argparse
import grp
import importlib.util
import os
import platform
import pwd
import re
import shutil
import site
import subprocess
import sys
from typing import Any, Dict, List, Optional

from harness.inside import job, libmpi, procfs
from harness.inside.baked import baked_settings

# So that a whole directory of accounts still leaves the result within its limit.
_MOST_IDS = 5000
_FRAMEWORKS = ("lightning", "pytorch_lightning", "accelerate")


def probe(modules: List[str], settings: List[str]) -> Dict[str, Any]:
    folders = {name: _module_folder(name) for name in ["torch", "mpi4py", *modules]}
    features = {name for name, folder in folders.items() if folder is not None}
    torch, mpirun = folders["torch"], libmpi.find_mpirun()
    launcher = _output(mpirun, "--version") if mpirun else None
    # ompi_info may belong to a second MPI, further along the PATH.
    hydra = launcher if _search("(HYDRA|Intel)", launcher) else None
    ompi = _output("ompi_info", "--all", "--parsable") if mpirun and not hydra else None
    ucx = _output("ucx_info", "-v", "-f") or ""
    cuda = _declared(torch, "version.py", "cuda")
    hip = _declared(torch, "version.py", "hip")
    present = {
        "cuda": cuda,
        "torchrun": torch and os.path.exists(os.path.join(torch, "distributed", "run.py")),
        "mpi": mpirun,
        "openmpi": ompi is not None,
        "ucx": ompi and _has_ucx(ompi),
        "ibverbs": _loads("libibverbs.so.1"),
        "apptainer": shutil.which("apptainer"),
    }
    features = (features - set(present)) | {name for name, found in present.items() if found}
    versions = {
        "python": platform.python_version(),
        "torch": _declared(torch, "version.py", "__version__"),
        "cuda": cuda,
        "rocm": hip,
        "mpi4py": _declared(folders["mpi4py"], "__init__.py", "__version__"),
        "openmpi": _search(r"^ompi:version:full:(\d+\.\S+)", ompi),
        "mpich": _search(r"^\s*Version:\s*(\S+)", hydra),
        "ucx": _ucx_version(ucx) if ucx or present["ucx"] else None,
    }
    values = {name: _setting(name, ompi, ucx) for name in settings}
    return {
        "python": sys.executable,
        "user_base": site.getuserbase(),
        "users": {user.pw_name: [user.pw_uid, user.pw_gid] for user in pwd.getpwall()[:_MOST_IDS]},
        "groups": {group.gr_name: group.gr_gid for group in grp.getgrall()[:_MOST_IDS]},
        "memberships": [[n, g.gr_gid] for g in grp.getgrall() for n in g.gr_mem][:_MOST_IDS],
        "mpirun": mpirun,
        "features": sorted(features),
        "astray": [name for name in ("python", "python3") if not _is_this_environment(name)],
        "has_another_python": _is_another_program("python"),
        "has_certificates": _has_certificates(),
        "frameworks": [name for name in _FRAMEWORKS if _module_folder(name)],
        "btl_choice": _setting("OMPI_MCA_btl", ompi, ucx) or "",
        "pml_choice": _setting("OMPI_MCA_pml", ompi, ucx) or "",
        "proxies_itself": _proxies_itself(),
        "btls": sorted(set(re.findall(r"(?m)^mca:btl:(\w+):version:", ompi or ""))),
        "versions": {name: version for name, version in versions.items() if version},
        "settings": {name: value for name, value in values.items() if value is not None},
        "baked": baked_settings(ompi, ucx),
    }


def _has_ucx(ompi: str) -> bool:
    """ompi_info omits a plug-in that fails to load, whether UCX is absent or only damaged."""
    if "mca:pml:ucx:" in ompi:
        return True
    folder = _search(r"^path:pkglibdir:(.+)", ompi)
    has_plugin = folder and os.path.exists(os.path.join(folder, "mca_pml_ucx.so"))
    return bool(has_plugin and shutil.which("ucx_info"))


def _ucx_version(info: str) -> Optional[str]:
    """Debian has ucx_info in a package of its own, which Open MPI does not bring in."""
    if info:
        return _search(r"(?:Library version:|UCT version=|# Version)\s*(\S+)", info)
    ask = (
        "from ctypes import *; version = CDLL('libucp.so.0').ucp_get_version_string;"
        "version.restype = c_char_p; print(version().decode())"
    )
    return _search(r"^(\d\S+)$", _output(sys.executable, "-c", ask))


def _is_another_program(name: str) -> bool:
    """A link in another folder is one, since that may be another environment's."""
    path = shutil.which(name)
    is_beside = path and os.path.dirname(path) == os.path.dirname(sys.executable)
    return bool(path) and not (is_beside and os.path.samefile(str(path), sys.executable))


def _is_this_environment(python: str) -> bool:
    if shutil.which(python) == sys.executable:
        return True
    prefix = _search(
        r"^prefix=(.+)", _output(python, "-c", "import sys; print('prefix=' + sys.prefix)")
    )
    return prefix is not None and os.path.realpath(prefix) == os.path.realpath(sys.prefix)


def _proxies_itself() -> bool:
    if not any(name.lower() == "http_proxy" and os.environ[name] for name in os.environ):
        return False
    from urllib.request import proxy_bypass

    return not (proxy_bypass("localhost") or proxy_bypass("127.0.0.1"))


def _has_certificates() -> bool:
    try:
        import ssl

        paths = ssl.get_default_verify_paths()
        return bool(paths.cafile or (paths.capath and os.listdir(paths.capath)))
    except (ImportError, OSError):
        return False


def _module_folder(name: str) -> Optional[str]:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return None
    return next(iter(spec.submodule_search_locations or [""]))


def _declared(folder: Optional[str], file: str, name: str) -> Optional[str]:
    source = procfs.text(os.path.join(folder, file)) if folder else None
    return _search("^" + name + r"""(?::[^=\n]+)?\s*=\s*['"]([^'"]+)""", source)


def _setting(name: str, ompi: Optional[str], ucx: str) -> Optional[str]:
    """The target's own value: from the environment, or else from the library's files."""
    if name in os.environ:
        return os.environ[name]
    if name.startswith("OMPI_MCA_"):
        parameter = ":param:" + re.escape(name[len("OMPI_MCA_") :])
        from_file = _search(parameter + ":source:(file)", ompi)
        return _search(parameter + ":value:(.*)", ompi) if from_file else None
    return _search("^" + re.escape(name) + "=(.*)", ucx)


def _search(pattern: str, text: Optional[str]) -> Optional[str]:
    match = re.search(pattern, text or "", re.MULTILINE)
    return match.group(1) if match else None


def _output(*command: str) -> Optional[str]:
    """None if there is no such program."""
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError:
        return None
    return done.stdout.decode("utf-8", "replace")


def _loads(library: str) -> bool:
    try:
        import ctypes

        ctypes.CDLL(library)
    except (ImportError, OSError):
        return False
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--module", action="append", default=[])
    parser.add_argument("--setting", action="append", default=[])
    options = parser.parse_args()
    job.report(probe(options.module, options.setting), expected=None)
