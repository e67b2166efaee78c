"""Where the content of each mount comes from."""

import json
from pathlib import Path

import pytest
from profiles import SAMPLES, azure, check, definition, flow, pod, read, run, sbatch, service

from harness.cli.profile import profile
from harness.profiles import write_change
from harness.profiles.profile import Change, Origin

TOKEN = "hf_" + "aB3dE6" * 6


@pytest.fixture(autouse=True)
def _at_home(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.delenv("DATA", raising=False)
    Path("project").mkdir()


def origin(expected):
    """A kind, or a path of the host: below the current folder, if it is relative."""
    if expected in ("scratch", "volume", "elsewhere"):
        return Origin(expected)
    return Origin("host", str(Path(expected).absolute()))


def volume(entry, declared=""):
    return service(f"volumes: [{entry}]") + f"volumes: {{v: {{{declared}}}}}\n"


def config(declared):
    return service("configs: [{source: c, target: /a}]") + f"configs: {{c: {{{declared}}}}}\n"


def in_pod(source):
    return pod("volumeMounts: [{name: v, mountPath: /a}]", f"volumes: [{{name: v, {source}}}]")


def in_batch(**source):
    points = [{"sourceVolume": "v", "containerPath": "/a"}]
    return definition(mountPoints=points, volumes=[{"name": "v", **source}])


def in_tao(source):
    return json.dumps({"Mounts": [{"source": source, "destination": "/a"}]})


def in_toml(entry):
    return f'mounts = ["/a"]\n[origins]\n"/a/" = {{ {entry} }}\n'


DOCKER = [
    (run("-v /x/../y/:/a/:ro"), "/y"),
    (run("-v ./x:/a"), "x"),
    (run("-v $PWD:/a"), "."),
    (run('-v "${PWD}/x y":/a'), "x y"),
    (run("--mount type=bind,src=$(pwd)/x,dst=/a"), "x"),
    (run("-v `pwd`:/a"), "."),
    (run("-v ~/x:/a"), "/home/me/x"),
    (run("-v $HOME/x:/a"), "/home/me/x"),
    ("DATA=/x\n" + run("-v $DATA:/a"), "/x"),
    ("cd /y\n" + run("-v /x:/a"), "/x"),
    ("cd /y\n" + run("-v $PWD:/a"), "elsewhere"),
    ("D=$(cd $(dirname $0) && pwd)\n" + run("-v $D:/a"), "elsewhere"),
    ("D=`cd ..; pwd`\n" + run("-v $D:/a"), "elsewhere"),
    (run("-v $DATA:/a"), "elsewhere"),
    (run("-v ${PWD}x:/a"), "elsewhere"),
    (run("-v C:/x:/a"), "elsewhere"),
    (run(f"-v /x/{TOKEN}:/a"), "elsewhere"),
    (run("-e PASSWORD=opensesame -v /x/opensesame:/a"), "elsewhere"),
    (run("-v /a"), "volume"),
    (run("-v cache:/a"), "volume"),
    (run("--mount src=cache,dst=/a"), "volume"),
    (run("--mount src=cache,dst=/a,volume-opt=type=nfs"), "elsewhere"),
    (run("--volume-driver efs -v cache:/a"), "elsewhere"),
    (run("--mount type=image,src=data,dst=/a"), "elsewhere"),
    (run("--tmpfs /a"), "scratch"),
    (run("--mount type=tmpfs,dst=/a"), "scratch"),
]
COMPOSE = [
    (volume("'./x:/a'"), "project/x"),
    (volume("'..:/a'"), "."),
    (volume("'~/x:/a'"), "/home/me/x"),
    (volume("'${DATA:-/x}:/a'"), "/x"),
    (volume("{type: bind, source: x, target: /a}"), "project/x"),
    (volume("'${DATA}:/a'"), "elsewhere"),
    (volume("/a"), "volume"),
    (volume("'v:/a'"), "volume"),
    (volume("{type: volume, source: v, target: /a}", "external: false"), "volume"),
    (volume("'v:/a'", "external: true"), "elsewhere"),
    (volume("'v:/a'", "external: {name: w}"), "elsewhere"),
    (volume("'v:/a'", "driver_opts: {type: nfs, device: ':/x'}"), "elsewhere"),
    (volume("'v:/a'", "driver_opts: {type: none, o: bind, device: /x}"), "/x"),
    (volume("{type: tmpfs, target: /a}"), "scratch"),
    (service("tmpfs: /a"), "scratch"),
    (config("file: ./x.yaml"), "project/x.yaml"),
    (config("external: true"), "elsewhere"),
    (service("secrets: [{source: s, target: /a}]") + "secrets: {s: {file: ./s}}", "elsewhere"),
]
CLUSTERS = [
    (in_pod("emptyDir: {}"), "scratch"),
    (in_pod("hostPath: {path: /x}"), "elsewhere"),
    (in_pod("persistentVolumeClaim: {claimName: c}"), "elsewhere"),
    (in_pod("configMap: {name: c}"), "elsewhere"),
    (in_batch(host={"sourcePath": "/x"}), "elsewhere"),
    (in_batch(efsVolumeConfiguration={"fileSystemId": "f"}), "elsewhere"),
    (in_batch(), "volume"),
    (definition(linuxParameters={"tmpfs": [{"containerPath": "/a", "size": 9}]}), "scratch"),
    (flow("batch(host_volumes=['/a'])"), "elsewhere"),
    (flow("batch(use_tmpfs=True, tmpfs_path='/a')"), "scratch"),
    (flow("kubernetes(persistent_volume_claims={'c': '/a'})"), "elsewhere"),
    (azure("docker_args: '-v /x:/a'"), "elsewhere"),
    (azure("docker_args: '--tmpfs /a'"), "scratch"),
]
OTHERS = [
    (in_tao("~/x"), "/home/me/x"),
    (in_tao("x"), "x"),
    (sbatch("--container-mounts=/x:/a:ro"), "/x"),
    (sbatch("--container-mounts=tmpfs:/a"), "scratch"),
    (sbatch("--container-mounts=$SCRATCH:/a"), "elsewhere"),
    (sbatch("-N 1", "apptainer exec --pwd /a --bind /a t.sif true"), "/a"),
    (sbatch("-N 1", "apptainer exec --pwd /a -B $PWD/x:/a t.sif true"), "x"),
    (sbatch("--chdir /y", "apptainer exec --pwd /a -B x:/a t.sif true"), "elsewhere"),
    ('volumes = ["/a"]', "elsewhere"),
    (in_toml('kind = "host", path = "x"'), "project/x"),
    (in_toml('kind = "scratch"'), "scratch"),
]


@pytest.mark.parametrize(("text", "expected"), [*DOCKER, *COMPOSE, *CLUSTERS, *OTHERS])
def test_origin(text, expected):
    own_tmp = {"/tmp": origin("scratch")} if "apptainer" in text else {}
    assert read(text, name="project/job").origins == {"/a": origin(expected), **own_tmp}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_mount_has_one(name):
    found = read(SAMPLES[name])
    assert tuple(found.origins) == found.mounts


def test_a_path_of_an_extended_service_starts_from_that_file_and_the_last_mount_counts():
    Path("project/base.yaml").write_text(service("volumes: ['./x:/a', './x:/b']"))
    text = service("extends: {file: project/base.yaml, service: app}, volumes: ['./y:/b']")
    check(text, {"origins": {"/a": origin("project/x"), "/b": origin("y")}})


def test_jobs_that_differ_only_in_origins_are_one():
    text = "services: {a: {volumes: ['/x:/a']}, b: {volumes: ['/y:/a']}}"
    check(text, {"origins": {"/a": origin("/x")}, "dropped": "the mount on /a is not made"})


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (in_toml('kind = "hots"'), "Did you mean host?"),
        (in_toml('kind = "host"'), "is not an origin"),
        (in_toml('kind = "volume", path = "/x"'), "is not an origin"),
        ('origins = { "/a" = { kind = "volume" } }', "is for no mount"),
    ],
)
def test_in_toml_a_bad_origin_is_refused(text, says):
    check(text, says)


def test_toml_takes_what_the_json_says(capsys):
    found = read(run("-v /x:/a -v /b --tmpfs /c -v $DATA:/d"))
    profile(Path("job"), json_file="job.json")
    assert "/a from /x" in capsys.readouterr().out
    said = json.loads(Path("job.json").read_text())
    text = f"mounts = {json.dumps(said['mounts'])}\n" + "".join(
        f'[origins."{target}"]\nkind = "{one["kind"]}"\npath = "{one["path"]}"\n'
        for target, one in said["origins"].items()
    )
    assert read(text).origins == found.origins


def test_the_tmp_that_a_fix_adds_to_toml_is_scratch():
    edits = write_change(read('shm = "1g"'), Change(writable_tmp=True))
    assert read("\n".join(edit.text for edit in edits)).origins == {"/tmp": origin("scratch")}
