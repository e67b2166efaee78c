"""A build that is killed, raced, damaged afterwards or out of disk."""

import importlib.util
import json
import marshal
import os
import py_compile
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness.cli.clean import clean
from harness.conda import layout, manifest
from harness.conda.lock import write_lock
from harness.conda.prefix import ensure_installed, prefix_of
from harness.core.errors import HostError
from harness.host import paths
from harness.reproduce.reproducer import Reproducer
from harness.results.verdict import Verdict
from harness.runner.store import Store
from harness.runtimes.runc.binary import find_runc
from harness.scenario import catalogue
from harness.targets.bytecode import compile_bytecode
from harness.targets.stack import Stack
from mirrors import lock_of, small_disk
from support import BARE, COMMAND, capped, cli, declare
from tiny_harness import TINY_HARNESS, define_tiny_stack, tiny

BUILD = """
import os, pathlib, sys
from harness.conda.lock import read_lock
from harness.conda.prefix import ensure_installed
lock = read_lock(pathlib.Path("tool.lock"))
ensure_installed(lock, "tool", lambda line: print(line, flush=True), finish=lambda _: {})
"""
FILES = {"bin/tool": b"a program", "lib/deep/library": b"a library", "include/tool.h": b"a header"}


@pytest.fixture
def tool(channel):
    lock = lock_of(channel, "tool", files=FILES)
    write_lock(lock, Path("tool.lock"))
    return lock


def build(finish):
    command = [sys.executable, "-c", BUILD.format(finish)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def content(lock):
    return {name: (prefix_of(lock) / name).read_bytes() for name in FILES}


def test_a_build_that_is_killed_leaves_no_stack_and_the_next_one_works(tool):
    with build("os.kill(os.getpid(), 9)") as killed:
        assert killed.wait() == -9
    assert (layout.prefixes(), len(layout.partial_prefixes())) == ([], 1)
    ensure_installed(tool, "tool", print)
    assert (content(tool), layout.partial_prefixes()) == (FILES, [])


@pytest.mark.usefixtures("no_engine")
def test_of_two_builds_at_once_the_second_waits_and_clean_touches_neither(tool):
    with build("(print('held', flush=True), sys.stdin.read())") as first:
        assert "held\n" in iter(first.stdout.readline, "")
        clean()
        assert tiny("clean", "--stacks").returncode == 3
        with build("sys.exit('built twice')") as second:
            assert second.stdout.readline().startswith("waiting for another process")
            first.stdin.close()
            assert (first.wait(), second.wait()) == (0, 0)
    assert content(tool) == FILES


def test_threads_build_once_and_for_any_user_whatever_the_umask(tool):
    built, umask = [], os.umask(0o077)
    try:
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(
                    lambda _: ensure_installed(tool, "tool", print, finish=built.append), "abc"
                )
            )
    finally:
        os.umask(umask)
    assert (len(built), content(tool)) == (1, FILES)
    for path in (prefix_of(tool), *prefix_of(tool).rglob("*")):
        assert path.stat().st_mode & 0o004, path


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda prefix: (prefix / "bin/tool").unlink(), "bin/tool is missing"),
        # This reaches the unpacked package too, through the hard link.
        (lambda prefix: os.truncate(prefix / "bin/tool", 3), "bin/tool has changed"),
        (lambda prefix: shutil.rmtree(prefix / "lib"), "lib/deep is missing"),
        (lambda prefix: os.truncate(prefix / manifest.NAME, 9), "list of files cannot be read"),
        (
            lambda _: [path.unlink() for path in paths.cache().rglob("*") if path.is_file()],
            "list of files cannot be read",
        ),
    ],
)
def test_a_damaged_stack_is_mended_where_it_stands(tool, harm, said):
    ensure_installed(tool, "tool", print)
    folder = prefix_of(tool).stat().st_ino  # which a running container has mounted
    harm(prefix_of(tool))
    lines = []
    ensure_installed(tool, "tool", lines.append)
    assert lines[0].startswith("building tool again")
    assert lines[0].endswith(said)
    assert (content(tool), prefix_of(tool).stat().st_ino) == (FILES, folder)
    ensure_installed(tool, "tool", pytest.fail)


def test_a_long_installation_says_how_far_it_is(tool, monkeypatch):
    monkeypatch.setattr("harness.conda.channel.PROGRESS_SECONDS", 0)
    lines = []
    ensure_installed(tool, "tool", lines.append)
    assert "  installed 0 of 1" in lines


def installer():
    """The pid of this process's youngest child."""
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()[-1]


def test_an_interrupted_installer_is_gone_before_the_build_is_cleared_away(tool, monkeypatch):
    monkeypatch.setattr("harness.conda.channel.PROGRESS_SECONDS", 0)
    pids = []

    def interrupt(line):
        if line.startswith("  installed"):
            pids.append(installer())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ensure_installed(tool, "tool", interrupt)
    assert not Path(f"/proc/{pids[0]}").exists()
    assert (layout.prefixes(), layout.partial_prefixes()) == ([], [])


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("os.write(2, b'panicked at lib.rs'); os.abort()", "killed by signal 6"),
        ("raise ImportError('no wheel')", "exit 1: ImportError: no wheel"),
    ],
)
def test_an_installer_that_dies_is_an_error_of_the_host(tool, monkeypatch, capfd, code, said):
    Path("library").mkdir()
    Path("library/rattler.py").write_text(f"import os; {code}")
    monkeypatch.syspath_prepend(Path("library").absolute())
    with pytest.raises(HostError, match=f"py-rattler failed: .*{said}"):
        ensure_installed(tool, "tool", print)
    assert capfd.readouterr().err == ""


def test_a_lost_file_comes_back_with_no_network(tool, channel):
    ensure_installed(tool, "tool", print)
    shutil.rmtree(channel)
    (prefix_of(tool) / "bin/tool").unlink()
    ensure_installed(tool, "tool", print)
    assert content(tool) == FILES


def test_the_locales_are_kept_nowhere_and_their_package_is_not_fetched_again(server, channel):
    locales = "x86_64-conda-linux-gnu/sysroot/usr/lib64/locale/archive"
    lock = lock_of(channel, "libc", files={locales: b"large", **FILES})
    for _ in range(2):
        ensure_installed(lock, "libc", print)
        assert (content(lock), list(paths.cache().rglob("archive"))) == (FILES, [])
        shutil.rmtree(prefix_of(lock))
    assert len(server.seen) == 1


@pytest.mark.usefixtures("runc")
def test_damage_before_a_run_or_during_it_is_no_verdict_on_the_target(tmp_path, monkeypatch):
    stack = Stack(BARE, print)
    stack.filesystem()
    monkeypatch.setenv("DDP_HARNESS_RUNC", str(find_runc(print)))
    originals = [prefix_of(stack.lock), *layout.variant_locks()]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DDP_HARNESS_CHANNEL_ALIAS", str(tmp_path / "no-such-mirror"))
    layout.prefixes_folder().mkdir(parents=True)
    link = ["-l"] if originals[0].stat().st_dev == tmp_path.stat().st_dev else []
    subprocess.run(["cp", "-a", *link, *originals, layout.prefixes_folder()], check=True)
    declare(script="import this")
    declare("first")
    first, later = catalogue.select(catalogue.discover(), ["first", "mine"])
    session = Reproducer(stack.name, "runc", [first, later], Store(Path("records/one")), print)
    with capped(memory=2 << 30), closing(session):
        assert session.judge(first).verdict == Verdict.REPRODUCED
        (prefix_of(stack.lock) / "lib/python3.6/this.py").unlink()
        result = session.judge(later)
        done = cli("run", "mine", "--target", stack.name, "--runtime", "runc")
    assert result.verdict == Verdict.INCONCLUSIVE
    assert "was damaged in the cache while in use" in result.reason
    assert done.returncode == 3
    assert "since it is damaged: lib/python3.6/this.py is missing" in done.stderr
    assert "broken" not in done.stdout + done.stderr


def test_a_damaged_lock_of_a_variant_is_solved_again(channel, monkeypatch):
    define_tiny_stack(channel)
    monkeypatch.setattr(paths, "bundled", Path)
    solved = Stack("tiny+tool=2", print).digest
    os.truncate(*layout.variant_locks(), 20)
    assert Stack("tiny+tool=2", print).digest == solved == Stack("tiny+tool=2", pytest.fail).digest


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "small") as disk:
        yield disk


def test_a_disk_that_fills_in_a_build_says_so_and_is_left_as_it_was(channel, disk):
    lock = define_tiny_stack(channel, {"bin/tool": os.urandom(400 << 10) + bytes(2 << 20)})
    command = [f"XDG_CACHE_HOME={disk.folder}", *TINY_HARNESS, "stack", "build", "tiny"]
    for free in (256 << 10, 1 << 20):  # too little to download, and to unpack
        disk.leave_free(free)
        done = disk.run(*command)
        assert done.returncode == 3
        assert "stack:tiny cannot be written to" in done.stderr
        assert "No space left on device" in done.stderr
        left = [path.stat().st_size for path in disk.from_outside.glob("ddp-harness/**/*")]
        assert sum(left) < 64 << 10
    disk.empty()
    assert disk.run(*command).returncode == 0
    assert manifest.damage(disk.from_outside / "ddp-harness/stacks" / lock.digest[:16]) is None


def test_a_disk_that_fills_in_an_import_says_so(docker, engine, channel, disk):
    lock = define_tiny_stack(channel, {"bin/tool": uuid.uuid4().bytes + bytes(1 << 20)})
    tag, stack = f"ddp-harness-test:{uuid.uuid4().hex}", [*TINY_HARNESS, "stack"]
    cache = f"XDG_CACHE_HOME={disk.folder}"
    assert disk.run(cache, *stack, "build", "tiny").returncode == 0
    disk.leave_free(256 << 10)
    done = disk.run(cache, *stack, "image", "tiny", "--tag", tag)
    assert done.returncode == 3
    assert f"cannot be written to {disk.folder}/ddp-harness: No space left" in done.stderr
    disk.empty()
    assert disk.run(cache, *stack, "image", "tiny", "--tag", tag).returncode == 0
    engine.remove_image(f"ddp-harness/stack:tiny-{lock.digest[:16]}")
    engine.remove_image(tag)


@pytest.mark.usefixtures("runc")
def test_a_disk_that_fills_under_the_records_is_no_verdict(disk, tmp_path):
    Stack(BARE, print).filesystem()
    declare()
    run = [*COMMAND, "run", "mine", "--target", f"stack:{BARE}"]
    run += ["--scenarios", tmp_path / "scenarios"]
    with capped():
        disk.leave_free(8 << 10)
        done = disk.run(*run, cwd=disk.folder)
        assert done.returncode == 3
        assert "a run's record cannot be written" in done.stdout + done.stderr
        assert "No space left on device" in done.stdout + done.stderr
        for record in disk.from_outside.rglob("record.json"):
            json.loads(record.read_text())
        disk.empty()
        assert disk.run(*run, cwd=disk.folder).returncode == 0


@pytest.fixture
def library(tmp_path):
    """Of a prefix whose Python is this one."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "lib/python3.99").mkdir(parents=True)
    return tmp_path / "lib/python3.99"


@pytest.mark.parametrize(
    ("late", "source", "value"),
    [(0, "x = 2", 1), (1, "x = 2", 1), (60, "x = 2", 2), (1, "x = 22", 22)],
)
def test_a_packages_bytecode_is_used_only_if_it_fits_its_source(library, late, source, value):
    module = library / "module.py"
    module.write_text("x = 1")
    os.utime(module, (1000, 1000))
    compiled = Path(py_compile.compile(module, invalidation_mode=py_compile.PycInvalidationMode(1)))
    os.link(compiled, "in-the-package")
    before = compiled.read_bytes()
    module.write_text(source)
    os.utime(module, (1000 + late, 1000 + late))
    (library / "template.py").write_text("{% not Python %}")
    compile_bytecode(library.parent.parent, borrowing_from=None)
    data, names = compiled.read_bytes(), {}
    stamp = b"".join(number.to_bytes(4, "little") for number in (0, 1000 + late, len(source)))
    assert data[:16] == importlib.util.MAGIC_NUMBER + stamp
    exec(marshal.loads(data[16:]), names)
    assert (names["x"], Path("in-the-package").read_bytes()) == (value, before)


def test_bytecode_that_cannot_be_written_fails_the_build(library):
    (library / "module.py").write_text("x = 1")
    (library / "__pycache__").write_text("in the way")
    with pytest.raises(OSError, match="File exists"):
        compile_bytecode(library.parent.parent, borrowing_from=None)


def test_threads_that_write_one_file_leave_it_whole(tmp_path):
    texts = [letter * 100_000 for letter in "abcdefgh"]

    def write_and_read(text):
        paths.write_atomically(tmp_path / "file", text)
        return (tmp_path / "file").read_text()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, texts * 3)) <= set(texts)
    assert os.listdir(tmp_path) == ["file"]
