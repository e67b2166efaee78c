"""Choosing a cgroup on v2, in layouts that the host of the tests may not have."""

from pathlib import Path

import pytest

from harness.runtimes.runc.cgroups import Cgroups, detect

ALL = frozenset({"cpu", "memory", "pids"})


def cgroup(path, controllers="cpu io memory pids", processes=""):
    folder = Path("cgroup", path)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cgroup.controllers").write_text(controllers)
    (folder / "cgroup.procs").write_text(processes)
    return folder


@pytest.fixture
def detect_from(monkeypatch):
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)

    def detect_from(own):
        Path("own").write_text(f"0::{own}\n")
        return detect(Path("cgroup"), Path("own"))

    return detect_from


def test_a_container_goes_beside_the_caller_with_what_their_parent_has(detect_from):
    cgroup("")
    (cgroup("user.slice", "memory pids") / "memory.swap.max").touch()
    expected = Cgroups(version=2, controllers=ALL - {"cpu"}, swap_accounting=True)
    assert detect_from("/user.slice/session.scope") == expected


def test_a_controller_counts_if_runc_may_enable_it_on_the_way_down(detect_from):
    (cgroup("") / "cgroup.subtree_control").touch()
    cgroup("user.slice", "memory pids")
    assert detect_from("/user.slice/session.scope").controllers == ALL


def test_only_the_true_root_can_hold_both_processes_and_containers(detect_from):
    root = cgroup("", processes="1\n")
    assert detect_from("/").controllers == ALL
    (root / "cgroup.type").touch()  # so it is the root of a cgroup namespace
    assert detect_from("/") == Cgroups(version=2)
