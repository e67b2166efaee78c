"""A real sshd on loopback, with its own port and keys. Nothing in ~/.ssh is read or written.

with private_sshd(tmp_path / "sshd", {"PATH": os.environ["PATH"]}) as server:
    subprocess.run(["ssh", "-F", server.config, server.alias, "true"])
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from support import wait_until

ALIAS = "harness-test-host"


class Sshd(NamedTuple):
    alias: str
    # For `ssh -F`, and for `ssh_config=` in an xdist specification.
    config: Path
    # Holds an `ssh` that uses that file. Put it first on PATH for a caller that takes no options.
    programs: Path


@contextmanager
def private_sshd(folder: Path, environment: Mapping[str, str] | None = None) -> Iterator[Sshd]:
    """`environment` is set for each command that the server runs."""
    sshd, ssh = _program("sshd"), _program("ssh")
    (folder / "bin").mkdir(parents=True)
    for key in ("host_key", "user_key"):
        keygen = [_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(keygen, check=True)
    port = _free_port()
    (folder / "sshd_config").write_text(_server_config(folder, port, environment or {}))
    (folder / "known_hosts").write_text(f"{ALIAS} {(folder / 'host_key.pub').read_text()}")
    config = folder / "ssh_config"
    config.write_text(_client_config(folder, port))
    wrapper = folder / "bin/ssh"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([ssh, "-F", str(config)])} "$@"\n')
    wrapper.chmod(0o755)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # as root, it will not start without
    log = folder / "sshd.log"
    log.touch()
    with subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            wait_until(lambda: "Server listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield Sshd(ALIAS, config, wrapper.parent)
        finally:
            server.terminate()


def _program(name: str) -> str:
    if found := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return found
    if "sshd" in os.environ.get("DDP_HARNESS_TESTS_REQUIRE", "").split(","):
        pytest.fail(f"sshd is required here, but {name} is not installed", pytrace=False)
    pytest.skip(f"{name} is not installed")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _server_config(folder: Path, port: int, environment: Mapping[str, str]) -> str:
    settings = " ".join(f'"{name}={value}"' for name, value in environment.items())
    return f"""
        ListenAddress 127.0.0.1:{port}
        HostKey "{folder}/host_key"
        AuthorizedKeysFile "{folder}/user_key.pub"
        AuthenticationMethods publickey
        AllowUsers {getpass.getuser()}
        DisableForwarding yes
        PermitUserRC no
        PidFile none
        StrictModes no
        {f"SetEnv {settings}" if settings else ""}
    """


def _client_config(folder: Path, port: int) -> str:
    return f"""
        Host {ALIAS}
            HostName 127.0.0.1
            Port {port}
            HostKeyAlias {ALIAS}
        Host *
            BatchMode yes
            IdentitiesOnly yes
            IdentityAgent none
            IdentityFile "{folder}/user_key"
            GlobalKnownHostsFile /dev/null
            UserKnownHostsFile "{folder}/known_hosts"
            StrictHostKeyChecking yes
            # The default exchange takes several times as long.
            KexAlgorithms curve25519-sha256
    """
