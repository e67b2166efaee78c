"""What an invocation is spared: a probe that an earlier one made, and waiting for each case."""

import json
import resource
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from harness.runner import known_facts
from support import BARE, FILL_SHM, declare, judged, outcomes, verdicts

TARGET = f"stack:{BARE}"


def probes(results):
    """The probes among the runs of the invocation that gave these results."""
    folder = Path(results["scenarios"][0]["runs"][0]["log"]).parents[1]
    commands = (
        json.loads(one.read_text())["spec"]["command"] for one in folder.glob("*/record.json")
    )
    return sum("harness.inside.probe" in command for command in commands)


@pytest.mark.usefixtures("bare")
def test_a_target_is_probed_again_only_for_a_reason_and_is_judged_every_time(runtime):
    def again():
        return judged("mine", "--target", TARGET, "--runtime", runtime.name)[1]

    # No other test's probe asks for this setting.
    declare(unmask=repr({f"SETTING_{uuid.uuid4().hex}": ""}))
    before = set(known_facts.folder().glob("*.json"))
    first, second = again(), again()
    assert (probes(first), probes(second)) == (1, 0)
    assert first["target"] == second["target"]
    Path("scenarios/mine/workload.py").write_text("raise SystemExit(1)")
    assert verdicts(again()) == {"mine": "broken"}
    for note in set(known_facts.folder().glob("*.json")) - before:
        note.write_text('{"python": ')
    assert probes(again()) == 1
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft - 1, hard))
    try:
        assert probes(again()) == 1
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("runc")
def test_an_environment_is_probed_every_time_since_its_files_may_change():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    declare()
    assert [probes(judged("mine", "--target", "env:venv")[1]) for _ in range(2)] == [1, 1]


@pytest.mark.usefixtures("runc", "bare")
def test_a_case_that_started_ahead_and_is_not_called_for_is_ended_and_counts_for_nothing():
    script = "\n    import os, time\n    time.sleep(int(os.environ.get('STAY', 0)))\n"
    fixes = "{'slow': Conditions(shm='64m', env={'STAY': '3000'})}"
    workload = "Workload(ranks=1, deadline=3000)"
    declare(script=script + FILL_SHM, fault="Conditions(shm='32m')", fixes=fixes, workload=workload)
    _, results, _ = judged("mine", "--target", TARGET)
    assert verdicts(results) == {"mine": "not-reproduced"}
    assert list(outcomes(results["scenarios"][0])) == ["control", "fault"]
