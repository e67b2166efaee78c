"""`run ID` with limits and variables on the command line."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness import Conditions
from harness.cli import app
from harness.core.errors import InputError, Unsupported
from harness.scenario.conditions import required_limits
from support import BARE, declare, outcomes

OWN = "fix[command-line]"


def run(options):
    words = ["run", "mine", "--target", f"stack:{BARE}", *options.split(), "--json", "-"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    (scenario,) = json.loads(done.stdout)["scenarios"]
    return done.exit_code, scenario, done.stderr


@pytest.mark.usefixtures("runc")
def test_it_is_judged_like_the_other_fixes():
    declare()
    code, scenario, _ = run("--shm-size 32m")
    assert (code, scenario["verdict"], outcomes(scenario)[OWN]) == (0, "reproduced", "clean")
    code, scenario, said = run("--shm-size 8m -e A=b")
    assert (code, scenario["verdict"], outcomes(scenario)[OWN]) == (1, "fix-failed", "symptom")
    assert "--shm-size 8m --env A=b\n" in said.partition("again:")[2]


@pytest.mark.usefixtures("runc")
def test_one_that_this_host_cannot_run_is_not_taken_for_proved(monkeypatch):
    def check(_, conditions):
        if required_limits(conditions).cpus:
            raise Unsupported("no cpu controller", "Delegate one.")

    monkeypatch.setattr("harness.runner.runner.Runner.check", check)
    declare()
    code, scenario, said = run("--shm-size 32m --cpus 1")
    assert (code, OWN in outcomes(scenario)) == (3, False)
    assert "your fix was not tried" in said


def test_the_options_mean_what_they_do_in_docker_run(monkeypatch):
    def reproducer(_target, _runtime, entries, *_, **__):
        raise LookupError(entries[0].scenario.fixes["command-line"])

    monkeypatch.setattr("harness.cli.run.Reproducer", reproducer)
    monkeypatch.setenv("FROM_SHELL", "1")
    declare()
    with pytest.raises(LookupError) as given:
        run(
            "--shm-size=1g -m 2g --memory-swap 3g --pids-limit 9 --cpus 1.5 --ulimit nofile=5:6 "
            "--ulimit memlock=-1 --cap-add sys_ptrace -u 7:8 --tmpfs /tmp:size=9m -e A=b=c "
            "--security-opt seccomp=unconfined --env FROM_SHELL -e EMPTY="
        )
    sizes = {"shm": "1g", "memory": "2g", "swap": "1g", "tmp": "9m", "pids": 9, "cpus": 1.5}
    process = {"ulimits": {"nofile": (5, 6), "memlock": -1}, "cap_add": ["SYS_PTRACE"]}
    env = {"A": "b=c", "FROM_SHELL": "1", "EMPTY": ""}
    wanted = Conditions(**sizes, **process, user="7:8", seccomp=False, env=env)
    assert repr(given.value.args[0]) == repr(wanted)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--shm-size 1g", "names no scenario"),
        ("mine --shm-size 64", "Did you mean '64m'"),
        ("mine --shm-size=", "unknown size '' for --shm-size"),
        ("mine --memory-swap 1g", "includes the memory"),
        ("mine --pids-limit 0", "2 or more"),
        ("mine --cpus nan", "0.01 or more"),
        ("mine --ulimit nofile", "NAME=SOFT"),
        ("mine --ulimit nofiles=5", "Did you mean nofile"),
        ("mine --cap-add SYS_ADMIN", "unknown capability"),
        ("mine --user root", "numeric id"),
        ("mine --tmpfs /data", "Write /tmp"),
        ("mine --security-opt apparmor=unconfined", "seccomp=unconfined"),
        ("mine -e NOT_SET_ANYWHERE", "NAME=VALUE"),
        ("mine -e A=1 --record", "--record"),
    ],
)
def test_wrong_input_starts_nothing(arguments, words):
    declare()
    with pytest.raises(InputError, match=words):
        CliRunner().invoke(app, ["run", *arguments.split()], catch_exceptions=False)
    assert not Path(".ddp-harness").exists()
