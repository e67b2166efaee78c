import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Conditions, ControlPeak, Crash, Noise, Scenario, Workload
from harness.core.errors import InputError
from harness.core.sizes import GIB, MIB, parse_size
from harness.scenario.cases import CONTROL, FAULT, UNMASKED, Case, conditions_of, needs_of
from harness.scenario.conditions import arguments, environment, overlay, required_limits


def scenario(**fields):
    base = {"id": "x", "title": "X", "fault": Conditions(), "symptom": Crash("boom")}
    return Scenario(**{**base, "fixes": {"fix": Conditions()}, **fields})


@pytest.mark.parametrize(
    ("written", "size"),
    [
        *((text, 64 * MIB) for text in ("64m", "64M", "64MB", "64Mi", "64 MiB", " 64m", 64 * MIB)),
        *(("1.5g", 3 * GIB // 2), ("512k", MIB // 2), ("1t", 1024 * GIB), ("0", 0), (0, 0)),
    ],
)
def test_sizes_are_binary(written, size):
    assert parse_size(written, "shm") == size


@given(st.one_of(st.text(), st.integers(), st.floats(), st.from_regex(r"[\d.]+ ?[kmgib]*")))
def test_a_size_is_read_or_refused_and_never_crashes(written):
    try:
        assert parse_size(written, "shm") >= 0
    except InputError as error:
        assert "shm" in error.cause  # noqa: PT017


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Conditions(shm="64 potatoes"), "unknown size '64 potatoes' for shm"),
        (lambda: Conditions(shm=64), "only 64 bytes. Did you mean '64m'"),
        (lambda: Conditions(shm="-1g"), "unknown size"),
        (lambda: Conditions(shm=0), "at least 4 KiB"),
        (lambda: Conditions(memory="1m"), "at least 16 MiB"),
        (lambda: Conditions(pids="64"), "whole number"),
        (lambda: Conditions(cpus=float("nan")), "a number"),
        (lambda: Conditions(oom_killer="off"), "True or False"),
        (lambda: Conditions(ulimits={"nofiles": 1}), "Did you mean nofile"),
        (lambda: Conditions(ulimits={"nofile": (9, 1)}), "soft at most hard"),
        (lambda: Conditions(cap_add=["SYS_ADMIN"]), "unknown capability for cap_add"),
        (lambda: Conditions(cap_add="SYS_PTRACE"), "a list of str"),
        (lambda: Conditions(deny_syscalls=["process_vm_read"]), "Did you mean process_vm_readv"),
        (lambda: Conditions(user="alice"), "a numeric id"),
        (lambda: Conditions(env={"THREADS": 1}), "It must be str"),
        (lambda: Conditions(env={"A=B": "c"}), "variables' names"),
        (lambda: Crash(), "would match any failure"),
        (lambda: Crash("(exitcode"), "not a regular expression"),
        (lambda: Crash("x", evidence="oom"), "Did you mean oom-kill"),
        (lambda: Noise("Read|"), "an empty line does not match"),
        (lambda: Workload(launcher="mpiexec"), "unknown launcher"),
        (lambda: Workload(ranks=0), "whole number"),
        (lambda: Workload(deadline=0), "positive"),
        (lambda: scenario(id="My Scenario"), "lower-case words"),
        (lambda: scenario(fixes={}), "at least one fix"),
        (lambda: scenario(fixes={"fix": {"shm": "1g"}}), "It must be Conditions"),
        (lambda: scenario(symptom="Bus error"), "a Symptom"),
        (lambda: scenario(fault=Conditions(deny_syscalls=["ptrace"], seccomp=False)), "in force"),
        (lambda: scenario(needs="torch"), "a list of str"),
        (lambda: scenario(control=Conditions(memory=ControlPeak())), "a plain size"),
    ],
)
def test_a_bad_declaration_says_what_is_wrong(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_each_case_is_laid_over_the_one_before():
    declared = scenario(
        control=Conditions(pids=50, ulimits={"core": 0}, env={"A": "1"}, args={"n": 1, "v": True}),
        fault=Conditions(shm="64m", deny_syscalls=["ptrace"], ulimits={"nofile": (8, 9)}),
        unmask={"A": "default"},
        fixes={"fix": Conditions(deny_syscalls=[], env={"B": "2"}, args={"n": 0, "v": False})},
    )
    control, fault, unmasked, fix = (
        conditions_of(declared, case) for case in (CONTROL, FAULT, UNMASKED, Case("fix", "fix"))
    )
    assert required_limits(control).named() == {"pids": 50, "ulimits": {"core": (0, 0)}}
    assert required_limits(fault).denied_syscalls == ["ptrace"]
    assert required_limits(fix).named() == {
        "pids": 50,
        "shm": 64 * MIB,
        "deny_syscalls": (),
        "ulimits": {"core": (0, 0), "nofile": (8, 9)},
    }
    assert (arguments(fault), arguments(fix)) == (["--n=1", "--v"], ["--n=0"])
    assert (environment(unmasked), environment(fix)) == ({"A": "default"}, {"A": "1", "B": "2"})


def test_memory_follows_the_control_and_turns_swap_off():
    relative = Conditions(memory=ControlPeak(minus="100m"))
    absolute = Conditions(memory="1g")
    assert required_limits(relative, 400 * MIB).named() == {"memory": 300 * MIB, "swap": 0}
    assert required_limits(overlay(relative, absolute), 400 * MIB).memory == GIB
    assert required_limits(overlay(absolute, relative, Conditions()), 400 * MIB).memory == 300 * MIB
    with pytest.raises(InputError, match="the control used 90 MiB"):
        required_limits(relative, 90 * MIB)


def test_a_launcher_brings_its_own_needs():
    assert needs_of(scenario(workload=Workload(launcher="mpirun"), needs=["ucx"])) == ["mpi", "ucx"]
