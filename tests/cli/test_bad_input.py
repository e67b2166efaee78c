"""Every file that is read has a limit, and a damaged file or name is refused in words."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mutations import edited, mutated
from tao_listings import GROUPED, UNGROUPED

from harness import targets
from harness.conda.lock import read_lock
from harness.core.errors import HarnessError, InputError
from harness.core.sizes import MIB
from harness.host import paths
from harness.reproduce import gpu_runs
from harness.results.reading import read_results
from harness.scenario import catalogue
from harness.targets import stack
from harness.targets.definition import read_definition
from harness.targets.tao import image_of
from support import ROOT, capped, cli

GPU_ENTRY = next(one for one in catalogue.built_in() if one.scenario.id == "nccl-timeout")
GPU_RUN = {"verdict": "broken", "date": "", "gpus": "", "versions": {"a": "1"}, "not_run": ["a"]}
LOCK = json.loads((ROOT / "containers/runc.lock").read_text())
FILES = {
    "r.json": lambda: read_results(Path("r.json")),
    "listing": lambda: image_of("model/unet@listing", lambda _: None),
    "a.lock": lambda: read_lock(Path("a.lock")),
    "stacks/a.toml": lambda: read_definition("a"),
    gpu_runs.FILE: lambda: gpu_runs.mark(replace(GPU_ENTRY, path=Path("x/scenario.py"))),
}


@pytest.fixture(autouse=True)
def _in_place_and_capped(monkeypatch):
    Path("stacks").mkdir()
    shutil.copytree(GPU_ENTRY.path.parent, "x")
    monkeypatch.setattr(paths, "bundled", lambda _: Path())
    with capped(seconds=60, memory=300 * MIB):
        yield


def read(name, text):
    Path(name).write_bytes(text.encode(errors="replace"))
    return FILES[name]()


@pytest.mark.parametrize("name", FILES)
def test_a_file_without_end_is_refused(name):
    Path(name).symlink_to("/dev/zero")
    with pytest.raises(HarnessError, match=r"larger than \d+ MiB"):
        FILES[name]()


@pytest.mark.parametrize("name", FILES)
def test_deep_nesting_is_refused(name):
    with pytest.raises(HarnessError, match=name):
        read(name, "a = " * name.endswith(".toml") + "[" * 100_000)


@pytest.mark.parametrize(
    ("item", "count", "cause"),
    [
        ("[]", 5_000_000, "more than 2,000,000 values"),
        ("{}", 100_000, "50,000 objects"),
        ("true", 700_000, r"scenarios\[0\] is true"),
    ],
)
def test_a_results_file_of_very_many_values_is_refused_in_little_memory(item, count, cause):
    with pytest.raises(InputError, match=cause):
        read("r.json", '{"scenarios": [' + f"{item}," * (count - 1) + item + "]}")


def test_escapes_in_a_file_do_not_reach_the_terminal():
    escape = "\\e]0;title\\a\\x9b\\u202e"
    for services in (f'"{escape}": {{image: a}}', f'"{escape}": {{mem_limit: 1g}}, b: {{}}'):
        Path("compose.yaml").write_text(f"services: {{{services}}}")
        done = cli("profile", "compose.yaml")
        assert "title" in done.stdout + done.stderr
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()


@settings(max_examples=80)
@given(st.sampled_from([GROUPED, UNGROUPED]).flatmap(edited))
def test_a_damaged_listing_is_refused_or_names_an_image(text):
    with suppress(InputError):
        image = read("listing", text)
        assert image.isprintable()
        assert len(image) < 800


@settings(max_examples=40)
@given(mutated(LOCK))
def test_a_damaged_lock_is_refused_or_whole(document):
    with suppress(HarnessError):
        lock = read("a.lock", json.dumps(document))
        assert lock.versions.keys() == lock.builds.keys()
        assert len(lock.digest) == 64
        assert all(type(package.size) is int for package in lock.packages)


@settings(max_examples=40)
@given(edited((ROOT / "containers/stacks/reference.toml").read_text()))
def test_a_damaged_definition_is_refused_or_whole(text):
    with suppress(InputError):
        assert read("stacks/a.toml", text).with_other_builds().specs({})


@settings(max_examples=40)
@given(mutated({"nccl-timeout": {**GPU_RUN, "digest": "of other code"}}))
def test_a_damaged_file_of_gpu_runs_is_refused_or_claims_no_run(document):
    with suppress(InputError):
        assert read(gpu_runs.FILE, json.dumps(document)) == gpu_runs.NOT_YET_RUN


def test_environments_that_name_each_other_as_their_base_are_followed_once():
    for name, other in ("ab", "ba"):
        Path(name, "bin").mkdir(parents=True)
        Path(name, "bin/python3").touch()
        Path(name, "pyvenv.cfg").write_text(f"home = {Path(other, 'bin').absolute()}")
    folders = targets.resolve("env:a", "runc", lambda _: None).filesystem().folders
    assert {str(Path(name).absolute()) for name in "ab"} <= folders.keys()


NAMES = ["stack:reference+ucx=1.17+torch==2.1.*", "env:~/envs/a", "tao:model/unet@a", "image:a/b:1"]


@settings(max_examples=80)
@given(st.sampled_from(NAMES).flatmap(edited).filter(lambda name: "\0" not in name))
@example("env:" + "x" * 5000)
def test_a_damaged_name_of_a_target_is_refused_or_kept(name):
    with pytest.MonkeyPatch.context() as patch, suppress(InputError):
        patch.setattr(paths, "bundled", ROOT.joinpath)
        patch.setattr(stack.Stack, "_variant", lambda self, _: self.lock)  # nothing is solved
        name = name.replace("\ud800", "\udc80")  # as an argument that is not UTF-8 arrives
        assert targets.resolve(name, "runc", lambda _: None).name == name
