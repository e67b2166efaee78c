"""Workloads that misbehave, in real containers."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness.core.limits import Limits
from harness.core.record import Record
from harness.core.sizes import MIB
from harness.core.spec import NodeSpec
from harness.diagnosis.outcome import Outcome, assess
from harness.host import paths
from harness.host.progress import to_stderr
from harness.runtimes import open_runtime
from harness.scenario.symptom import Symptom
from harness.targets.environment import Environment
from support import BARE, capped, cli, declare, outcomes, run_alone, verdicts

PRELUDE = """
import errno, os, stat, sys, time
from harness.inside import job, layout
def errno_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
"""
# What one process took at the most: getrusage would count the one that it was forked from too.
WITH_PEAK = """
import atexit, runpy
atexit.register(lambda: open("peak", "w").write(open("/proc/self/status").read()))
runpy.run_module("harness", run_name="__main__")
"""
ESCAPES = "\x1b]0;title\x07\x1b]8;;link\x1b\\ \x9b2J \x1bc \u202e \u2066 \x08"


@pytest.fixture(autouse=True)
def _capped(bare):
    with capped(seconds=120):
        yield


def run(runtime, filesystem, code, deadline=60):
    limits = Limits(memory=256 * MIB, pids=64)
    limits = Limits() if runtime.obstacles(limits) else limits
    command = ("python3", "-uc", PRELUDE + textwrap.dedent(code))
    spec = NodeSpec(target="", runtime="", limits=limits, command=command, deadline=deadline)
    return run_alone(runtime, runtime.prepare(filesystem), spec)


@pytest.fixture
def venv():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    return Path("venv").absolute()


def test_a_symptom_in_the_middle_of_a_flood_fails_the_gate_in_little_memory(runc):
    Path("profile.toml").write_text('shm = "64m"')
    flood = "yes 'epoch 1, step 100: the loss is 0.25 and all is well' | head -c 35M"
    command = f"{flood}; echo; echo 'RuntimeError: unable to write to file </torch_7>'; {flood}"
    arguments = [
        "gate",
        f"stack:{BARE}",
        "--profile=profile.toml",
        "--only=errno14-read",
        "--json=r",
    ]
    # Only the first run floods: the rest of the inquiry would show nothing more.
    command = f"if [ $(stat -f -c %b /dev/shm) = 16384 ]; then {command}; fi"
    done = subprocess.run([sys.executable, "-c", WITH_PEAK, *arguments, "--command", command])
    production = json.loads(Path("r").read_text())["scenarios"][-1]["runs"][0]
    assert (done.returncode, production["outcome"], production["exit_code"]) == (1, "symptom", 0)
    assert production["detail"] == "RuntimeError: unable to write to file </torch_7>"
    assert Path(production["log"]).stat().st_size < 3 * MIB
    assert int(Path("peak").read_text().split("VmHWM:")[1].split()[0]) << 10 < 110 * MIB


def test_a_flood_hides_the_symptom_from_no_scenario_that_shares_the_record(runc):
    script = """
        import os
        from harness.inside import job
        try:
            open("/dev/shm/cache", "wb").write(bytes(8 << 20))
        except OSError as error:
            flood = ("step " * 20 + "\\n") * 15000
            print(flood, error, flood, sep="\\n")
            os._exit(1)
        job.report(1, expected=1)
    """
    for name, pattern in (("one", "No space left"), ("two", "Errno 28")):
        declare(name, script, symptom=f"Crash({pattern!r})", workload="Workload(ranks=1)")
    done = cli("run", "one", "two", "--target", f"stack:{BARE}", "--json", "-")
    results = json.loads(done.stdout)
    assert verdicts(results) == {"one": "reproduced", "two": "reproduced"}
    assert len({scenario["runs"][1]["log"] for scenario in results["scenarios"]}) == 1


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("os.symlink('/dev/zero', 'x')", "not a file that job.report wrote"),
        ("os.mkfifo('x')", "not a file that job.report wrote"),
        ("os.mkdir('x')", "not a file that job.report wrote"),
        ("errno_of(os.mknod, 'x', stat.S_IFCHR, 0x105) and os.mkfifo('x')", "not a file that"),
        ("open('x', 'w').truncate(1 << 40)", "not a file that job.report wrote"),
        ("job.report('x' * (2 << 20), expected=1)", "the results take more than 1 MiB"),
        ("for n in range(5000): open(str(n), 'w').close()", "more than 4096 results"),
        ("open('x', 'w').write('[' * 100000)", "a result is damaged: it nests"),
        ("os.rename(os.getcwd(), '../gone')", "the folder of results cannot be read"),
    ],
    ids=["link", "fifo", "folder", "device", "sparse", "huge", "many", "deep", "gone"],
)
def test_a_bad_result_file_is_a_wrong_result(runc, bare, code, says):
    record = run(runc, bare, f"job.report(1, expected=1); os.chdir(layout.REPORTS_FOLDER)\n{code}")
    outcome, detail = assess(Record((record,)), Symptom())
    assert (outcome, says in detail) == (Outcome.WRONG_RESULT, True), detail


def test_what_is_written_to_process_1s_output_is_only_log(runtime, bare):
    end = dict.fromkeys(("exit_code", "oom_kills", "memory_limit_hits", "pids_limit_hits"), 0)
    end = json.dumps(
        {"event": "end", **end, "peak_memory": 1, "reports": [], "unread_report": None}
    )
    code = f"for n in '12': open('/proc/1/fd/' + n, 'w').write({end!r} + '\\n')\nsys.exit(5)"
    record = run(runtime, bare, code)
    assert (record.exit_code, record.lines) == (5, [end, end])


def test_bad_files_of_stacks_do_not_hold_a_time_out_up(runc, bare):
    code = """
        os.chdir(layout.STACKS_FOLDER)
        if os.fork():
            frames = ('  File "%s", line 1 in f\\n' % name for name in ("/dev/zero", "\\0"))
            open(str(os.getpid()), "w").write("".join(frames))
            os.truncate(str(os.getpid()), 1 << 30)
        else:
            os.mkfifo("fifo"), os.rename("fifo", str(os.getpid()))
            os.execvp("sleep", ["sleep", "600"])
        time.sleep(600)
    """
    record = run(runc, bare, code, deadline=1.5)
    assert (record.timed_out, record.lost) == (True, None)
    assert record.stacks.count("Process ") == 2
    assert len(record.stacks) < MIB


def test_escapes_from_a_target_reach_no_terminal_and_no_report(runc, venv):
    torch = next(venv.glob("lib/python3*/site-packages")) / "torch"
    torch.mkdir()
    (torch / "__init__.py").touch()
    (torch / "version.py").write_text(f"__version__ = '2.1{ESCAPES}<script>{'9' * 9000}'")
    script = f"""
        from harness.inside import job
        print("ValueError:", {ESCAPES!r})
        job.report({ESCAPES + chr(0xD800)!a}, expected="<script>")
    """
    declare(script=script)
    files = {"--json": "r.json", "--junit": "r.xml", "--markdown": "r.md", "--html": "r.html"}
    done = cli("run", "mine", "--target", "env:venv", *(f"{k}={v}" for k, v in files.items()))
    results = json.loads(Path("r.json").read_text())
    assert outcomes(results["scenarios"][0]) == {"control": "wrong-result"}
    assert len(results["target"]["versions"]["torch"]) == 200
    shown = [done.stdout + done.stderr, *(Path(name).read_text() for name in files.values())]
    shown.append(json.dumps(results, ensure_ascii=False))
    for text in shown:
        assert "title" in text
        assert text.replace("\n", "").replace("\t", "").isprintable()
    assert "<script>" not in Path("r.html").read_text()


def test_a_probe_of_the_wrong_shape_is_a_broken_target(runc, venv):
    forger = "import platform; platform.python_version = lambda: [3, 12]"
    (next(venv.glob("lib/python3*/site-packages")) / "odd.pth").write_text(forger)
    declare()
    done = cli("run", "mine", "--target", "env:venv")
    assert done.returncode == 1
    assert "account of itself is damaged: 'python' cannot be [3, 12]" in done.stdout


def test_neither_a_cached_stack_nor_an_environment_can_be_written_to(runc, bare, venv):
    code = """
        import ctypes
        libc, place = ctypes.CDLL(None), {!r}
        print(libc.mount(None, place.encode(), None, 32 | 4096, None), libc.umount2(place.encode(), 2))
        print({{
            errno_of(os.mkdir, place + "/new"),
            errno_of(os.chmod, place + "/bin", 0o755),
            errno_of(os.utime, place + "/bin"),
            errno_of(os.mkdir, "/proc/1/root" + place + "/new"),
        }}, errno_of(os.link, os.path.realpath(sys.executable), "/tmp/link"))
    """  # noqa: E501
    for tree, place in ((bare, "/opt/stack"), (Environment("venv").filesystem(), str(venv))):
        assert run(runc, tree, code.format(place)).lines == ["-1 -1", "{'EROFS'} EXDEV"]


def test_neither_the_hosts_variables_nor_its_proxies_get_in(runtime, bare, monkeypatch):
    proxies = {"default": {"httpProxy": "http://me:canary@proxy.invalid", "noProxy": "canary"}}
    Path("config.json").write_text(json.dumps({"proxies": proxies}))
    monkeypatch.setenv("DOCKER_CONFIG", os.getcwd())
    for name in ("A_TOKEN", "LD_LIBRARY_PATH", "PYTHONPATH", "LANG", "TERM", "OMPI_MCA_btl"):
        monkeypatch.setenv(name, os.environ.get(name, "") + ":canary")
    fresh = open_runtime(runtime.name, to_stderr)  # a client reads its settings once
    record = run(fresh, bare, "print(os.environ, open('/proc/1/environ').read())")
    fresh.close()
    assert "PATH=" in record.log
    assert "canary" not in record.log


def test_python_3_6_passes_on_a_command_that_is_not_ascii(runc, bare):
    spec = NodeSpec(target="", runtime="", limits=Limits(), command=("echo", "é"), deadline=60)
    assert run_alone(runc, bare, spec).log == "é\n"


def test_importing_job_loses_no_output_and_leaves_the_streams_to_the_workload(runc, bare):
    code = """
        import io, sys
        print("before")
        from harness.inside import job
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8")
        print("after")
        job.finish()
    """
    command = ("python3", "-c", textwrap.dedent(code))
    spec = NodeSpec(target="", runtime="", limits=Limits(), command=command, deadline=60)
    assert run_alone(runc, bare, spec).lines == ["before", "after"]


def test_progress_carries_no_escapes(capsys):
    to_stderr(f"it said {ESCAPES}")
    printed = capsys.readouterr().err
    assert ("title" in printed, printed.removesuffix("\n").isprintable()) == (True, True)


def test_a_nest_of_folders_and_links_that_a_workload_leaves_is_removed(runc, bare):
    Path("outside").mkdir()
    Path("outside/mine").touch()
    code = f"""
        for _ in range(1500):
            os.symlink({os.path.abspath("outside")!r}, "link")
            os.mkdir("deeper"), os.chdir("deeper")
        os.mkdir("locked", 0)
        print(open("/proc/self/mountinfo").readline().split()[3])
    """
    record = run(runc, bare, code)
    container = Path(record.lines[0]).parent.name
    assert (record.exit_code, Path("outside/mine").exists()) == (0, True)
    assert container.startswith("ddp-harness")
    assert list(paths.cache().glob(f"*/*/{container}")) == []
