import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.results import times
from harness.scenario import catalogue
from harness.scenario.sharding import Shard
from support import cli, declare, judged


def write_results(**seconds):
    run = {"case": "control", "outcome": "clean", "exit_code": 0, "log": ""}
    scenarios = [
        {
            "id": name.replace("_", "-"),
            "verdict": "reproduced" if each else "not-applicable",
            "reason": "",
            "runs": [{**run, "seconds": one} for one in each],
        }
        for name, each in seconds.items()
    ]
    target = {"name": "image", "digest": "", "versions": {}}
    file = Path("earlier.json")
    file.write_text(json.dumps({"format": 1, "target": target, "scenarios": scenarios}))
    return file


def test_the_catalogue_splits_evenly_with_and_without_what_most_targets_skip():
    scenarios = [entry.scenario for entry in catalogue.built_in()]
    costs, shipped = times.costs_of(scenarios), json.loads(times.SHIPPED.read_text())
    assert shipped.items() <= costs.items()
    last = {one.id for one in scenarios if times.may_be_skipped(one)}
    shares = [Shard(index, 4).share(costs, last) for index in range(1, 5)]
    for skipped, most in ((last, 1.01), (set(), 1.05)):
        loads = [sum(costs[name] for name in share - skipped) for share in shares]
        assert max(loads) < most * min(loads)


def test_renewing_keeps_what_did_not_run_and_takes_only_built_in_scenarios():
    file = write_results(cma_vader=[1, 2, 90], cma_ucx=[], mine=[5])
    assert times.renewed([file]) == {**json.loads(times.SHIPPED.read_text()), "cma-vader": 20}


@pytest.mark.commands
def test_both_fronts_split_by_the_users_results_and_never_overwrite_them():
    for name in "abc":
        declare(name)
    options = ["--shard", "1/2", "--shard-times", str(write_results(a=[1], b=[9], c=[1]))]
    assert [one["id"] for one in judged("a", "b", "c", *options)[1]["scenarios"]] == ["b"]
    command = [sys.executable, "-m", "pytest", "scenarios", "--collect-only", "-q", *options]
    listed = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert [name for name in "abc" if f"{name}/scenario.py::" in listed] == ["b"]
    assert cli("run", "a", *options, "--json", "earlier.json").returncode == 2
