"""The limits on the cache, the imported images and the records, and `clean`."""

import os
import re
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from docker.errors import NotFound

from harness.cli.clean import clean
from harness.conda import eviction, layout
from harness.conda.lock import Lock, write_lock
from harness.conda.prefix import ensure_installed, keep, prefix_of
from harness.core.errors import HostError, InputError, NoSuchCommand
from harness.core.limits import Limits
from harness.core.sizes import MIB
from harness.host import disk, locks, paths
from harness.runner import retention
from harness.runner.store import Store
from harness.runtimes.docker import imported
from harness.runtimes.docker.images import ensure_imported
from harness.runtimes.docker.runtime import Docker
from harness.runtimes.filesystem import Tree
from mirrors import lock_of, publish

pytestmark = pytest.mark.usefixtures("channel")
RECORDS = Path(paths.RECORDS_FOLDER)


def as_if_exited():
    """Lets go of what this process uses in the test's own folder."""
    for name in [name for name in locks._shared if name.startswith(f"{Path.cwd()}/")]:
        os.close(locks._shared.pop(name))


def built(channel, name, *beside, progress=print):
    """A stack with one mebibyte of its own."""
    lock = Lock((publish(channel, name, files={name: bytes(MIB)}), *beside))
    ensure_installed(lock, name, progress)
    return lock


def names():
    return sorted(path.name for one in layout.prefixes() for path in one.glob("[a-z]"))


def du(*places):
    return int(subprocess.check_output(["du", "-csB1", *places]).split()[-2])


def test_the_least_recently_used_stack_goes_first_and_takes_only_its_own_packages(
    channel, monkeypatch
):
    monkeypatch.setenv(eviction.LIMIT, "3.6m")
    common, lines = publish(channel, "common"), []
    first, *_ = [built(channel, name, common) for name in "abc"]
    ensure_installed(first, "a", pytest.fail)
    as_if_exited()
    built(channel, "d", progress=lines.append)
    assert names() == ["a", "c", "d"]
    unpacked = sorted(path.name for path in layout.packages_folder().glob("*-0"))
    assert unpacked == ["a-1-0", "c-1-0", "common-1-0", "d-1-0"]
    assert re.fullmatch(r"to keep the cache within 3.6 MiB, removed .* freeing 1\S* MiB", lines[-1])
    assert du(layout.prefixes_folder(), layout.downloads_folder()) < 3.6 * MIB


@pytest.mark.usefixtures("no_engine")
def test_what_is_in_use_built_ahead_or_not_ours_outlasts_any_limit(channel, monkeypatch):
    ahead, used, _ = (built(channel, name) for name in "abc")
    keep(prefix_of(ahead), "a")
    as_if_exited()
    ensure_installed(used, "b", pytest.fail)
    foreign = [layout.prefixes_folder() / "mine/file", layout.downloads_folder() / "mine/file"]
    for file in foreign:
        file.parent.mkdir()
        file.touch()
    monkeypatch.setenv(eviction.LIMIT, "0")
    lines = []
    built(channel, "d", progress=lines.append)
    assert names() == ["a", "b", "d"]
    assert lines[-1].endswith("all of it is in use or was built ahead")
    with pytest.raises(HostError, match=f"is running, and using .*{prefix_of(used).name}"):
        clean(stacks=True)
    assert names() == ["b", "d"]
    assert all(map(Path.exists, foreign))


def test_a_warm_run_measures_nothing_and_loads_no_installer(channel):
    write_lock(built(channel, "a"), Path("a.lock"))
    script = """if True:
        import pathlib, sys
        from harness.conda import eviction, lock, prefix
        eviction.usage = None
        prefix.ensure_installed(lock.read_lock(pathlib.Path("a.lock")), "a", sys.exit)
        assert not {"rattler", "requests", "yaml"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_old_locks_of_variants_go_unless_their_stack_is_built(channel, monkeypatch):
    monkeypatch.setattr(eviction, "VARIANTS_KEPT", 1)
    variants = [built(channel, "a"), lock_of(channel, "b"), lock_of(channel, "c")]
    files = [layout.prefixes_folder() / f"variant-{digit * 16}.lock" for digit in "123"]
    for lock, file in zip(variants, files, strict=True):
        write_lock(lock, file)
    eviction.trim_variant_locks()
    assert layout.variant_locks() == [files[0], files[2]]


def test_a_file_with_another_name_frees_nothing(tmp_path):
    Path("folder").mkdir()
    for name in ("own", "shared"):
        Path("folder", name).write_bytes(bytes(MIB))
    os.link("folder/own", "folder/own-too")
    os.link("folder/shared", "outside")
    Path("folder/link").symlink_to(tmp_path)
    before = du(".")
    assert disk.usage(Path()) == before
    assert disk.remove("it", Path("folder")).size == before - du(".") < 2 * MIB
    assert os.listdir() == ["outside"]


def invocation(number, size=0):
    """The records of one that has ended."""
    folder = RECORDS / f"20300101-00000{number}-abcdef"
    retention.begin(folder, retention.Bounds(size=1 << 40, count=100))
    (folder / "log").write_bytes(bytes(size))
    os.utime(folder, (number, number))
    os.close(locks._shared.pop(str(folder.absolute() / ".alive")))
    return folder


@pytest.mark.usefixtures("no_engine")
def test_clean_removes_only_what_it_is_told_to_and_says_what_that_frees(channel, capsys):
    lock = built(channel, "a")
    keep(prefix_of(lock), "a")
    as_if_exited()
    partial = prefix_of(lock).with_suffix(".0.partial")
    partial.mkdir()
    (partial / "own").write_bytes(bytes(2 * MIB))
    os.link(prefix_of(lock) / "a", partial / "a")
    folders = [partial, prefix_of(lock), invocation(1, 3 * MIB)]
    (RECORDS / "baseline.json").touch()
    for flags, size, left in (({}, 2, 1), ({"stacks": True}, 1, 2), ({"records": True}, 3, 3)):
        clean(**flags)
        freed = re.search(r"freed (\S+) MiB in all", capsys.readouterr().out)[1]
        assert float(freed) == pytest.approx(size, 0.1)
        assert list(filter(Path.exists, folders)) == folders[left:]
    assert (RECORDS / "baseline.json").exists()
    assert os.listdir(layout.prefixes_folder()) == []


@pytest.mark.parametrize(
    ("setting", "value", "left"),
    [
        (retention.COUNT_LIMIT, "2", [3, 4]),
        (retention.SIZE_LIMIT, "1.5m", [4]),
        ("NONE", "", [2, 3, 4]),
    ],
)
def test_the_oldest_records_go_but_not_live_ones_nor_others_files(
    monkeypatch, setting, value, left
):
    folders = {number: invocation(number, MIB) for number in (1, 2, 3, 4)}
    locks.share_until_exit(folders[1] / ".alive")
    foreign = [RECORDS / "notes", RECORDS / "20200101-000000-abcdef"]
    foreign[0].mkdir()
    foreign[1].symlink_to("notes")
    monkeypatch.setenv(setting, value)
    current = paths.new_invocation_folder(Path())
    for _ in range(2):  # as each xdist worker does
        retention.begin(current, retention.bounds())
    assert set(retention.invocations(RECORDS)) == {current, *map(folders.get, [1, *left])}
    assert all(map(Path.exists, foreign))


def test_an_ended_invocation_is_measured_once(monkeypatch):
    invocation(1)
    invocation(2)
    measured = []
    monkeypatch.setattr(disk, "usage", lambda folder: measured.append(folder.name) or 0)
    invocation(3)
    assert measured == ["20300101-000002-abcdef"]


@pytest.mark.parametrize("setting", [retention.COUNT_LIMIT, retention.SIZE_LIMIT, eviction.LIMIT])
def test_a_limit_that_makes_no_sense_is_refused(channel, monkeypatch, setting):
    monkeypatch.setenv(setting, "-1")
    with pytest.raises(InputError, match=setting):
        Store(RECORDS / "one") and built(channel, "a")


def test_only_this_caches_own_idle_images_go(engine, channel, monkeypatch, request):
    mark, lines = uuid.uuid4().hex[:12], []

    def forget(tag):
        with suppress(NotFound):
            engine.remove_image(tag)

    def load(name):
        Path(name).write_bytes(mark.encode() + bytes(MIB))
        tree = Tree(label=f"{mark}-{name}", folders={f"/{name}": Path(name)}, links={}, env={})
        request.addfinalizer(lambda: forget(f"{imported.REPOSITORY}:{tree.label}"))
        return ensure_imported(engine, tree, lines.append)

    def left():
        return sorted(tag.partition(f"{mark}-")[2] for tag in imported.tags(engine) if mark in tag)

    paths.cache().mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(Path("another").absolute()))
        load("foreign")
    engine.tag(load("tagged"), "ddp-harness-test", mark)
    request.addfinalizer(lambda: forget(f"ddp-harness-test:{mark}"))
    for name in ("again", "old", "again", "foreign"):
        load(name)
    as_if_exited()
    monkeypatch.setenv(
        imported.LIMIT, str(engine.images(f"ddp-harness-test:{mark}")[0]["Size"] * 5 // 2)
    )
    load("new")
    assert left() == ["again", "foreign", "new", "tagged"]
    assert lines[-1].startswith("to keep the imported images within")
    freed = {one.what.rpartition("-")[2]: one.size > 0 for one in imported.remove_all(engine)}
    assert (freed, left()) == ({"tagged": False, "again": True}, ["foreign", "new"])


def test_an_image_that_is_evicted_between_two_runs_is_imported_again(engine):
    runtime = Docker(engine, print)
    tree = Tree(label=uuid.uuid4().hex[:12], folders={}, links={}, env={})
    image, tag = runtime.prepare(tree), f"{imported.REPOSITORY}:{tree.label}"
    engine.remove_image(tag)
    with pytest.raises(NoSuchCommand), runtime.start(image, Limits(), ["nothing"], lifetime=60):
        pass
    engine.remove_image(tag)
