"""The founding scenarios beyond `pytest scenarios/`, which runs them on `reference` under auto."""

import json
from pathlib import Path

import pytest

from harness.scenario import catalogue
from harness.scenario.cases import FAULT, conditions_of
from harness.scenario.conditions import required_limits
from support import FOUNDING, ROOT, judged

SCENARIOS = {
    entry.scenario.id: entry.scenario for entry in catalogue.discover([ROOT / "scenarios"])
}
QUICK_AND_SLOW = [
    pytest.param(name, marks=[pytest.mark.slow] if "torch" in SCENARIOS[name].needs else [])
    for name in FOUNDING
]


def judge(runtime, name, *options):
    for obstacle in runtime.obstacles(required_limits(conditions_of(SCENARIOS[name], FAULT))):
        pytest.skip(obstacle.cause)
    code, results, printed = judged(name, "--runtime", runtime.name, *options)
    assert code == 0, printed
    return results["scenarios"][0]


@pytest.mark.parametrize("name", QUICK_AND_SLOW)
def test_reproduced_under_docker_with_every_myth_showing_the_symptom(docker, name):
    scenario = judge(docker, name)
    assert (scenario["verdict"], scenario["not_run"]) == ("reproduced", [])
    failing = {run["outcome"] for run in scenario["runs"] if run["case"][:4] in ("faul", "myth")}
    assert failing in ({"symptom"}, {"noisy"})


@pytest.mark.long
@pytest.mark.parametrize("name", QUICK_AND_SLOW)
def test_latest_is_never_red(runc, name):
    verdict = judge(runc, name, "--target", "stack:latest")["verdict"]
    assert verdict in (
        ["not-reproduced"] if name == "cma-vader" else ["reproduced", "not-reproduced"]
    )


def test_the_noisy_runs_loss_and_weights_are_the_controls(runc):
    control, fault = (
        json.loads(Path(run["log"]).with_name("record.json").read_text())["reports"]
        for run in judge(runc, "cma-vader")["runs"][:2]
    )
    (result,) = {json.dumps(report["result"]) for report in control + fault}
    assert (len(control + fault), sorted(json.loads(result))) == (4, ["loss", "weights"])
