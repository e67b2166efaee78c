"""No output costs the user a file, and each works wherever it is sent."""

import json
import os
import resource
import socket
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sample_reports import results
from typer.testing import CliRunner

from harness.cli import app
from harness.core.errors import InputError
from harness.host import output
from harness.reports.html import to_html
from harness.reports.junit import to_junit
from harness.reports.markdown import to_markdown
from harness.reports.summary import summarise
from harness.results import destination
from harness.results.document import IncompleteEntry, ShardEntry
from harness.results.results_file import to_json
from support import COMMAND, declare

JOB = "services: {a: {shm_size: 1g, env_file: [conf/train.env]}}"
OWN = ["--command", "true"]


def invoke(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _a_project():
    files = {
        "compose.yaml": JOB,
        "conf/train.env": "A=1",
        ".env": "B=2",
        "src/train.py": "print(1)",
        "image.tar": "an image",
        "job.log": "Bus error",
        "green.json": to_json(results(a="reproduced")),
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    declare()


GATE = ["gate", "stack:reference", "--profile", "compose.yaml"]
READERS = [
    (["profile", "compose.yaml"], "compose.yaml"),
    (["profile", "compose.yaml"], "conf/train.env"),
    (["profile", "compose.yaml"], ".env"),
    (["triage", "job.log"], "job.log"),
    (["list"], "scenarios/mine/scenario.py"),
    (["run", "mine"], "scenarios/mine/workload.py"),
    (["run", "--target", "docker-archive:image.tar:v1"], "image.tar"),
    (["merge", "green.json"], "green.json"),
    ([*GATE, "--baseline", "green.json"], "green.json"),
    ([*GATE, *OWN, "--copy", "src/train.py"], "src/train.py"),
    ([*GATE, *OWN, "--copy", "src"], "src/train.py"),
    (["compare", "a", "b", *OWN, "--mount", "src:/src:ro"], "src/train.py"),
    (["diagnose", "stack:reference", *OWN, "--copy", "."], "src/train.py"),
    (["size", "shm", *OWN, "--profile", "compose.yaml"], "conf/train.env"),
]


@pytest.mark.parametrize(("words", "file"), READERS)
def test_no_command_writes_over_what_it_reads(words, file):
    Path("alias").symlink_to(file)
    before = everything()
    for name in (file, "alias"):
        with pytest.raises(InputError, match=r"are both|would replace"):
            invoke(*words, "--json", name)
    assert everything() == before


def test_a_hard_link_is_the_same_file():
    os.link("green.json", "other.json")
    with pytest.raises(InputError, match="an input and --html are both"):
        invoke("report", "green.json", "--html", "other.json")
    with pytest.raises(InputError, match="--junit and --html are both"):
        destination.claim([("--junit", "green.json"), ("--html", "other.json")])


def test_a_name_that_merge_fills_in_may_not_be_another_outputs():
    whole = replace(results(a="reproduced"), shard=ShardEntry(index=1, count=1, selection=("a",)))
    Path("part.json").write_text(to_json(whole))
    (name,) = destination.files_by_target("{target}", [whole.target.name]).values()
    with pytest.raises(InputError, match="--json and --junit are both"):
        invoke("merge", "part.json", "--json", "{target}", "--junit", name)


def test_standard_input_is_an_input():
    with open("job.log") as log:
        words = [*COMMAND, "triage", "-", "--json", "job.log"]
        assert subprocess.run(words, stdin=log, capture_output=True).returncode == 2
    assert Path("job.log").read_text() == "Bus error"


@pytest.mark.parametrize(
    "words",
    [
        *(["report", "green.json", option] for option in ("--junit", "--markdown", "--html")),
        ["compare", "green.json", "green.json", "--json"],
        ["merge", "green.json", "--json"],
        ["profile", "compose.yaml", "--json"],
        ["triage", "job.log", "--json"],
        ["list", "--json"],
    ],
)
def test_an_earlier_output_may_be_replaced_in_a_folder_that_is_read(words):
    assert invoke(*words, "src/out").exit_code == 0
    destination.claim([("--json", "src/out")], ["src"])
    assert sorted(os.listdir("src")) == ["out.earlier", "train.py"]


@pytest.mark.parametrize("render", [to_json, to_junit, to_markdown, to_html])
def test_the_last_whole_results_outlast_any_number_of_interruptions(render):
    whole = results(a="reproduced")
    cut = replace(whole, incomplete=IncompleteEntry(reason="interrupted"))
    texts = [render(one if render is to_json else summarise([one])) for one in (whole, cut, cut)]
    for text in texts:
        destination.claim([("--json", "out")])
        assert not Path("out").exists()
        destination.write_final("out", text, is_whole=text == texts[0])
    assert Path("out.earlier").read_text() == texts[0]
    Path("out").write_text("put there by its owner")
    destination.claim([("--json", "out")])
    assert Path("out.earlier").read_text() == "put there by its owner"


@pytest.mark.parametrize("name", ["/dev/stdout", "link", "page"])
def test_standard_output_by_any_name_is_added_to_and_holds_the_document_alone(name):
    Path("link").symlink_to("/proc/self/fd/1")
    with open("page", "w") as page:
        print("before", file=page, flush=True)
        words = [*COMMAND, "report", "green.json", "--junit", name]
        done = subprocess.run(words, stdout=page, stderr=subprocess.PIPE, text=True, check=True)
        print("after", file=page)
    before, *document, after = Path("page").read_text().splitlines()
    assert (before, after) == ("before", "after")
    assert ElementTree.fromstring("\n".join(document)).get("tests") == "1"
    assert done.stderr.startswith("[pass] ")


def test_a_socket_and_a_named_pipe_are_written_to():
    near, far = socket.socketpair()
    os.mkfifo("pipe")
    with near, far, open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        invoke("merge", "green.json", "--json", "pipe", "--markdown", f"/dev/fd/{near.fileno()}")
        assert far.recv(3) == b"###"
        assert json.load(pipe)["format"] == 1
    assert Path("pipe").is_fifo()


def test_a_file_that_is_replaced_keeps_its_mode():
    Path("green.json").chmod(0o600)
    output.write("green.json", "new")
    assert Path("green.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
@pytest.mark.parametrize("folder", ["rw", "ro"])
def test_a_bind_mounted_file_is_written_in_place(folder):
    Path("out").mkdir()
    Path("out/a.xml").touch()
    Path("real.xml").write_text("an earlier run's " * 1000)
    mounts = f"mount --bind out out; mount -o remount,bind,{folder} out; mount --bind real.xml $0"
    mounted = ["unshare", "-m", "sh", "-ec", f'{mounts}; exec "$@" --junit $0', "out/a.xml"]

    def report(file):
        return subprocess.run([*mounted, *COMMAND, "report", file], capture_output=True).returncode

    assert report("green.json") == 0
    assert ElementTree.parse("real.xml").getroot().get("tests") == "1"
    assert os.listdir("out") == ["a.xml"]
    assert (report("absent.json"), Path("real.xml").read_text()) == (2, "")
    assert Path("out/a.xml.earlier").exists() == (folder == "rw")


def test_with_no_room_neither_a_file_in_place_nor_a_folder_is_left_half_written():
    Path("empty").mkdir()
    before, limits = everything(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            output._overwrite(Path("job.log"), bytes(200))
        with pytest.raises(OSError, match="too large"):
            output.write_folder(Path("empty"), {"a/small": b"a", "b/large": bytes(200)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (everything(), os.listdir("empty")) == (before, [])
