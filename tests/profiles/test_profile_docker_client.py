"""Our reading of a script, against what bash and the Docker client make of it."""

import os
import re
import shutil
import subprocess
import uuid

import pytest
from profiles import read

from harness.core.errors import InputError
from harness.profiles.docker_options import parse

# The container is created, and never started.
RUN_AS_CREATE = 'docker() { command docker create --pull never --name "$NAME" "${@:2}"; }\n'
ACCEPTED = [
    "docker run IMAGE python -m train --shm-size 9g",
    "docker run -itm8g --shm-size=1.5GiB --memory-swap 9GB --cpus .5 --pids-limit=77 IMAGE x",
    "docker run -m '512 MB' --memory-swap=-1 --shm-size 1e9 --cpu-quota 250000 IMAGE x",
    "docker run -m=1g -m 0 --shm-size 0 --pids-limit -1 --read-only=false -u 7: IMAGE x",
    "docker run --ulimit nofile=5:9 --ulimit=memlock=-1 --ulimit nofile=6 --ipc host IMAGE x",
    "docker run --gpus '\"device=0,2\"' --cap-add cap_sys_ptrace --cap-drop=KILL -uapp:7 IMAGE x",
    "docker run --gpus=all --rm --init -P -h -m --entrypoint --read-only -l -e IMAGE x",
    "docker run --gpus count=2 -e A=1 -eB=x=y --env=C= -e A=2 --read-only -- IMAGE x",
    'N=1; O=(-m "$((N * 2))g" # why\n -e "A=b c"); O+=(--cpus $N)\n'
    'docker run "${O[@]}" \\\n --shm-size ${S:-${T-$N}g} `# why` '
    "-e 'B=$N' -e C=\"\\$N\"\\ d IMAGE x",
    "O='-m 1g  --cpus 2'; E=; docker run $O $E ${E:+-u 9} ${O:+-u 7} -e A=\"$O\" IMAGE x 2>&1",
    "docker run -e B=2 --env-file vars IMAGE x",
]
REFUSED = [
    *("-m 8Gi", "-m 1m", "-m 2g --memory-swap 1g", "--shm-size=-1", "--cpus two", "--shm_size 1g"),
    *("--ulimit nofile=9:5", "--ulimit nofile=unlimited", "-x"),
]


@pytest.fixture(scope="module")
def image(engine):
    if not shutil.which("docker"):
        pytest.skip("the Docker client is not installed")
    name = f"ddp-harness-test-{uuid.uuid4().hex}"
    engine.import_image_from_data(bytes(1024), name, "empty")  # an empty archive
    yield f"{name}:empty"
    engine.remove_image(f"{name}:empty")


def created(engine, script):
    """None where Docker refuses."""
    name = f"ddp-harness-test-{uuid.uuid4().hex}"
    docker = {key: value for key, value in os.environ.items() if key.startswith("DOCKER_")}
    env = {"NAME": name, "PATH": os.environ["PATH"], "HOME": os.path.expanduser("~"), **docker}
    command = ["bash", "-c", RUN_AS_CREATE + script]
    if subprocess.run(command, env=env, capture_output=True, timeout=60).returncode:
        return None
    try:
        return engine.inspect_container(name)
    finally:
        engine.remove_container(name, v=True)


def as_profile(container):
    host, config = container["HostConfig"], container["Config"]
    requests = host["DeviceRequests"] or [{"Count": 0, "DeviceIDs": None}]
    gpus = requests[0]["Count"] or len(requests[0]["DeviceIDs"] or ())
    total = host["MemorySwap"]
    return {
        "shm": "host" if host["IpcMode"] == "host" else host["ShmSize"],
        "memory": host["Memory"] or None,
        "swap": -1 if total < 0 else total - host["Memory"],
        "cpus": host["NanoCpus"] / 1e9 or host["CpuQuota"] / 1e5 or None,
        "pids": host["PidsLimit"],
        "ulimits": {u["Name"]: (u["Soft"], u["Hard"]) for u in host["Ulimits"] or ()},
        "cap_add": tuple(name.removeprefix("CAP_") for name in host["CapAdd"] or ()),
        "cap_drop": tuple(name.removeprefix("CAP_") for name in host["CapDrop"] or ()),
        "user": config["User"].removesuffix(":") or None,
        "read_only": host["ReadonlyRootfs"],
        "env": dict(entry.split("=", 1) for entry in config["Env"] or ()),
        "gpus": "all" if gpus < 0 else gpus,
    }


@pytest.mark.parametrize("script", ACCEPTED, ids=range(len(ACCEPTED)))
def test_we_read_what_docker_creates(engine, image, script, tmp_path):
    (tmp_path / "vars").write_text('A="1" # kept\n # skipped\nB=1\n')
    script = script.replace("IMAGE", image)
    expected, profile = as_profile(created(engine, script)), read(script)
    if "--memory-swap" not in script:
        expected["swap"] = 0  # the engine's default, which a profile does not take
    assert {key: getattr(profile, key) for key in expected} == expected


@pytest.mark.parametrize("options", REFUSED)
def test_we_refuse_what_docker_refuses(engine, image, options):
    script = f"docker run {options} {image} x"
    assert created(engine, script) is None
    with pytest.raises(InputError):
        read(script)


@pytest.mark.usefixtures("image")
def test_we_know_which_options_take_a_value():
    usage = subprocess.check_output(["docker", "run", "--help"], text=True, timeout=60)
    options = re.findall(r"^ +(?:(-\w), )?(--[a-z0-9-]+)( [a-z])?", usage, re.MULTILINE)
    assert len(options) > 80
    for letter, flag, valued in options:
        for spelling in filter(None, (letter, flag)):
            assert parse([spelling, "a", "b"]).rest == (["b"] if valued else ["a", "b"]), spelling
