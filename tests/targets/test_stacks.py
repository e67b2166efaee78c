"""The stacks' locks, and variants solved against the real channel."""

import os

import pytest

from harness.conda.lock import read_lock
from harness.conda.prefix import prefix_of
from harness.core.errors import InputError
from harness.scenario.devices import STACKS_WITH
from harness.targets.definition import read_definition, stack_names
from harness.targets.stack import Stack
from support import cli, declare, judged


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def offline(tmp_path):
    return {"DDP_HARNESS_CHANNEL_ALIAS": (tmp_path / "no-such-mirror").as_uri()}


@pytest.mark.usefixtures("empty_cache")
def test_a_first_build_with_no_network_says_so(offline):
    done = cli("stack", "build", env=offline)
    assert done.returncode == 3
    assert "the download failed" in done.stderr


@pytest.mark.usefixtures("runc")
def test_after_stack_build_a_run_needs_no_network(reference, offline, tmp_path, monkeypatch):
    built = prefix_of(reference.lock)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    prefix_of(reference.lock).parent.mkdir(parents=True)
    prefix_of(reference.lock).symlink_to(built)
    assert cli("stack", "build").returncode == 0
    declare()
    assert judged("mine", "--runtime", "runc", env={**offline, "PATH": ""})[0] == 0


@pytest.mark.parametrize("name", stack_names())
def test_a_lock_fits_its_definition_and_holds_no_address(name):
    definition = read_definition(name)
    assert "://" not in definition.lock_file.read_text()
    locked = read_lock(definition.lock_file).versions
    for package, version in definition.versions.items():
        assert f"{locked[package]}.".startswith(f"{version}.".removeprefix("*."))


@pytest.mark.parametrize("name", stack_names())
def test_the_frameworks_are_in_their_own_stack_and_in_no_other(name):
    locked = read_lock(read_definition(name).lock_file).versions
    expected = {need for need, stack in STACKS_WITH.items() if stack == f"stack:{name}"}
    assert STACKS_WITH.keys() & locked.keys() == expected


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.slow
def test_a_variant_moves_what_it_names_and_is_solved_once(offline, monkeypatch):
    base = Stack("reference", print).lock.versions
    variant = Stack("reference+ucx=1.14.1", print)
    assert variant.lock.versions["ucx"] == "1.14.1"
    for package in ("python", "pytorch", "openmpi", "mpi4py"):
        assert variant.lock.versions[package] == base[package]
    assert Stack("reference+pytorch=1.13", print).lock.versions["openmpi"] == base["openmpi"]
    with pytest.raises(InputError, match=r"stack:reference\+ucx=99 cannot be built"):
        Stack("reference+ucx=99", print)
    monkeypatch.setattr(os, "environ", {**os.environ, **offline})
    assert Stack("reference+ucx=1.14.1", print).digest == variant.digest
