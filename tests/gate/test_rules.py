"""The gate's rules, as tables over saved records: from how the runs end to verdicts and fixes."""

import json
import os
from pathlib import Path

import pytest
from replay import TARGET, replay
from typer.testing import CliRunner

from harness.cli import app
from harness.core.errors import HostError
from harness.core.sizes import GIB, MIB
from support import VADER_FIX

ROOMY = 'shm = "1g"\n'
SMALL = 'shm = "64m"\n'
DENYING = ROOMY + 'seccomp = "filter.json"\n'
FILTER = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": ["process_vm_readv"], "action": "SCMP_ACT_ERRNO"}],
}


@pytest.fixture
def gate(monkeypatch):
    def gate(profile, answer, *names, more=(), lacking=()):
        """`names` are scenarios, or "command". Returns the exit code and the results file."""
        replay(monkeypatch, answer, lacking)
        Path("filter.json").write_text(json.dumps(FILTER))
        Path("profile.toml").write_text(profile)
        words = ["gate", TARGET, "--profile=profile.toml", "--json=out.json", *more]
        words += ["--command=train" if name == "command" else f"--only={name}" for name in names]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        return done.exit_code, json.loads(Path("out.json").read_text())

    return gate


def clean(spec):
    return None


def always(name):
    return lambda spec: name


def when(condition, name):
    return lambda spec: name if condition(spec) else None


def of_the_command(answer):
    return lambda spec: None if spec.ranks else answer(spec)


def short_of_shm(spec):
    return spec.limits.shm < 256 * MIB


def without_cma(spec):
    cured = {"UCX_TLS", VADER_FIX.partition("=")[0]} & spec.env.keys()
    return spec.limits.denied_syscalls and not cured


def engine_dies_in_the_control(spec):
    if not short_of_shm(spec):
        raise HostError("the engine went away", "Start it.")
    return "bus-error"


def last(results):
    """The last subject's verdict, reason and cases, and the fixes."""
    entry = results["scenarios"][-1]
    cases = " ".join(run["case"] for run in entry["runs"])
    fixes = [fix["summary"] for fix in results["gate"]["fixes"]]
    return entry["verdict"], entry["reason"], cases, fixes


# For each rule: the profile, how runs end, the subject; then the exit code, its verdict, words of
# its reason, the cases that were run for it, and the fixes.
RULES = {
    "clean": (
        (ROOMY, clean, "cma-vader"),
        (0, "passed", "clean under the job file", "production", []),
    ),
    "limits that were never read back": (
        (ROOMY, always("unproved"), "cma-vader"),
        (3, "inconclusive", "never read back", "production", []),
    ),
    "noise": (
        (DENYING, when(without_cma, "noise"), "cma-vader"),
        (0, "noisy", "it finished, but showed the noise of cma-vader", "production", []),
    ),
    "a limit ran out": (
        (SMALL, when(short_of_shm, "bus-error"), "shm-dataloader"),
        (1, "failed", "out of its 64 MiB", "production control fix[shm-1g]", ["1 GiB of shm"]),
    ),
    "a declared fix cures it": (
        (DENYING, when(without_cma, "cma-abort"), "cma-ucx"),
        (1, "failed", "symptom of", "production control fix[ucx-without-cma]", ["UCX_TLS=^cma"]),
    ),
    "it fails without the profile too": (
        (ROOMY, always("mpi-crash"), "cma-vader"),
        (1, "broken", "with or without the job file", "production control", []),
    ),
    "it passes when repeated": (
        (
            ROOMY,
            when(lambda spec: spec.limits.shm == GIB and not spec.repeat, "mpi-crash"),
            "cma-vader",
        ),
        (1, "failed", "passed when repeated", "production control production", []),
    ),
    "only the control passes": (
        (ROOMY, when(lambda spec: spec.limits.shm < 8 * GIB, "mpi-crash"), "cma-vader"),
        (1, "failed", "limits it passes", "production control production fix[shm-2g]", []),
    ),
    "the control is invalid": (
        (ROOMY, lambda spec: "mpi-crash" if spec.limits.shm == GIB else "unproved", "cma-vader"),
        (1, "failed", "ended with exit 1", "production control", []),
    ),
    "a variable does harm": (
        (ROOMY + 'env = {A = "1"}', when(lambda spec: "A" in spec.env, "mpi-crash"), "cma-vader"),
        (1, "failed", "exit 1", "production control production fix[unset-A]", ["no A"]),
    ),
    "that variable names absent hardware": (
        (
            ROOMY + 'env = {UCX_TLS = "rc"}',
            when(lambda spec: "UCX_TLS" in spec.env, "mpi-crash"),
            "cma-vader",
        ),
        (3, "inconclusive", "not here", "production control production fix[unset-UCX_TLS]", []),
    ),
    "the engine fails during the search": (
        (SMALL, engine_dies_in_the_control, "shm-dataloader"),
        (1, "failed", "; then the engine went away", "production", []),
    ),
    "the command runs out of memory": (
        (
            ROOMY + 'memory = "128m"',
            of_the_command(when(lambda spec: spec.limits.memory < 256 * MIB, "oom-kill")),
            "command",
        ),
        (1, "failed", "OOM-killed", "production control fix[memory-256m]", ["256 MiB of memory"]),
    ),
    "the memory that ran out was clamped": (
        (ROOMY + 'memory = "900g"', of_the_command(always("oom-kill")), "command"),
        (3, "inconclusive", "less memory than the job file allows", "production", []),
    ),
    "the command times out on fewer CPUs": (
        (ROOMY + "cpus = 64", of_the_command(always("timeout")), "command"),
        (3, "inconclusive", "less cpus than the job file allows", "production", []),
    ),
    "the command fails anywhere": (
        (ROOMY, of_the_command(always("no-such-folder")), "command"),
        (1, "failed", "limits it fails too", "production control", []),
    ),
    "the command misses a volume": (
        (ROOMY + 'volumes = ["/scratch"]', of_the_command(always("no-such-folder")), "command"),
        (3, "inconclusive", "the volume /scratch is not mounted", "production", []),
    ),
    "the command had no GPU": (
        (ROOMY + "gpus = 2", of_the_command(always("no-such-folder")), "command"),
        (3, "inconclusive", "gpus could not be had", "production control", []),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule(gate, rule):
    (profile, answer, subject), (code, verdict, words, cases, fixes) = RULES[rule]
    names = ["cma-vader", subject] if subject == "command" else [subject]
    exit_code, results = gate(profile, answer, *names)
    found, reason, ran, proved = last(results)
    assert (exit_code, found, ran, proved) == (code, verdict, cases, fixes), reason
    assert words in reason


def with_baseline(gate, waived=None, expires="2999-01-01", **versions):
    """Of a target on which all was clean."""
    _, baseline = gate(ROOMY, clean, "cma-vader", "shm-dataloader", "command")
    baseline["waivers"] = [{"id": waived, "reason": "known", "expires": expires}] * bool(waived)
    baseline["target"]["versions"].update(versions)
    Path("baseline.json").write_text(json.dumps(baseline))
    return ["--baseline=baseline.json"]


NOISE = (DENYING, when(without_cma, "noise"), "cma-vader")
BUS_ERROR = (SMALL, when(short_of_shm, "bus-error"), "shm-dataloader")
BROKEN = (ROOMY, always("mpi-crash"), "cma-vader")
COMMAND = (SMALL, of_the_command(when(short_of_shm, "bus-error")), "cma-vader", "command")


@pytest.mark.parametrize(
    ("run", "waiver", "accept", "code", "verdict", "words"),
    [
        (NOISE, (), False, 1, "failed", "unlike the baseline"),
        (NOISE, (), True, 0, "noisy", "it finished"),
        (NOISE, ("cma-vader",), False, 0, "waived", "until 2999-01-01 (known)"),
        (BUS_ERROR, ("shm-dataloader",), False, 0, "waived", "ran out of its 64 MiB"),
        (BUS_ERROR, ("shm-dataloader", "2020-01-01"), False, 1, "failed", "waiver expired on 2020"),
        (BUS_ERROR, ("cma-vader",), False, 1, "failed", "ran out"),
        (BROKEN, ("cma-vader",), False, 1, "broken", "with or without"),
        (COMMAND, ("shm-dataloader",), False, 1, "failed", "ran out"),
        (COMMAND, ("command",), False, 0, "waived", "ran out"),
    ],
)
def test_a_baseline(gate, run, waiver, accept, code, verdict, words):
    options = with_baseline(gate, *waiver) + ["--accept"] * accept
    exit_code, results = gate(*run, more=options)
    found, reason, *_ = last(results)
    assert (exit_code, found, words in reason) == (code, verdict, True), reason


def findings(results):
    return {one["id"]: one["verdict"] for one in results["gate"]["findings"]}


@pytest.mark.parametrize(
    ("waiver", "accept", "code", "verdict"),
    [(None, False, 1, "failed"), (None, True, 0, "waived"), ("lost-mpich", False, 0, "waived")],
)
def test_a_lost_library(gate, waiver, accept, code, verdict):
    options = with_baseline(gate, waiver, mpich="4.2") + ["--accept"] * accept
    exit_code, results = gate(ROOMY, clean, "cma-vader", more=options)
    assert (exit_code, findings(results)) == (code, {"lost-mpich": verdict})


def test_a_limit_that_the_host_cannot_impose_is_never_green(gate):
    code, results = gate(ROOMY + "pids = 99", clean, "cma-vader", lacking=["pids"])
    assert (code, findings(results)) == (3, {"not-imposed": "inconclusive"})


def test_of_scenarios_that_share_a_run_only_the_one_whose_symptom_shows_fails(gate):
    _, results = gate(DENYING, when(without_cma, "cma-abort"), "shm-ucx", "cma-ucx")
    verdicts = [entry["verdict"] for entry in results["scenarios"]]
    assert verdicts == ["blocked", "failed"]
    _, alone = gate(DENYING, when(without_cma, "cma-abort"), "shm-ucx")
    assert last(alone)[0] == "failed"


def test_a_stand_in_gates_and_the_run_that_shows_its_symptom_is_its_own(gate):
    _, results = gate(SMALL, when(short_of_shm, "ucx-out-of-shm"), "cma-ucx", "shm-ucx")
    assert [entry["verdict"] for entry in results["scenarios"]] == ["blocked", "failed"]
    assert last(results)[3] == ["1 GiB of shm"]


def test_one_change_is_offered_that_cures_every_failure(gate):
    def answer(spec):
        if os.path.basename(spec.command[0]) == "mpirun":
            return "cma-abort" if without_cma(spec) else None
        return "bus-error" if short_of_shm(spec) else None

    _, results = gate(SMALL + 'seccomp = "filter.json"', answer, "shm-dataloader", "cma-ucx")
    (fix,) = results["gate"]["fixes"]
    assert fix["summary"] == "1 GiB of shm and UCX_TLS=^cma"
    assert fix["proved_on"] == ["shm-dataloader", "cma-ucx"]
