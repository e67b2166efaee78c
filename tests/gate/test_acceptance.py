"""--accept changes only what was judged, and a red gate says how to run it again."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from replay import TARGET, replay
from typer.testing import CliRunner

from harness.cli import app
from harness.core.errors import HostError
from harness.gate import acceptance
from harness.gate.draft import Draft
from harness.results.reading import read_results
from support import declare

BASELINE = Path("baseline.json")
GATE = ["gate", TARGET, "--profile=job.toml", f"--baseline={BASELINE}"]


@pytest.fixture(autouse=True)
def _replayed(monkeypatch):
    Path("job.toml").write_text('shm = "1g"')
    replay(monkeypatch, lambda spec: None)


def invoke(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def accepted(*words):
    assert invoke(*GATE, "--accept", *words).exit_code == 0
    return json.loads(BASELINE.read_text())


def annotated(value, path="top"):
    """With a note in every object but those whose keys are data."""
    if isinstance(value, list):
        return [annotated(item, f"{path}/{index}") for index, item in enumerate(value)]
    if not isinstance(value, dict) or path.endswith(("versions", "env", "measures", "fixes")):
        return value
    return {"note": path, **{key: annotated(one, f"{path}/{key}") for key, one in value.items()}}


def test_unknown_keys_are_kept_wherever_they_are():
    BASELINE.touch()  # as for a bind mount
    first = accepted("--only=cma-vader", "--only=cma-ucx")
    first["waivers"] = [{"id": "a", "reason": why, "expires": "2999-01-01"} for why in "xy"]
    before = annotated(first)
    before["scenarios"][1]["reason"] = "an older reason"
    BASELINE.write_text(json.dumps(before))
    after = accepted("--only=cma-ucx", "--only=shm-mpi")
    kept, renewed, added = after["scenarios"]
    assert (after["waivers"], kept) == (before["waivers"], before["scenarios"][0])
    assert renewed == {**before["scenarios"][1], "reason": first["scenarios"][1]["reason"]}
    assert "note" not in added
    assert (after["note"], after["gate"]["demand"]["note"]) == ("top", "top/gate/demand")


def test_a_baseline_of_part_of_the_gate_is_said_to_be_so():
    assert "that --only left out" in invoke(*GATE, "--accept", "--only=cma-vader").stderr


def test_what_was_left_out_stays():
    before = accepted("--only=cma-vader", "--command=train")
    warning = {"id": "import-cv2", "verdict": "warning", "reason": "it does not import"}
    before["gate"]["findings"].append(warning)
    BASELINE.write_text(json.dumps(before))
    after = accepted("--only=cma-ucx")["gate"]
    assert (after["command"], warning in after["findings"]) == ("train", True)


def test_of_many_at_once_none_is_lost():
    accepted("--only=cma-vader")
    results = read_results(BASELINE)
    BASELINE.unlink()
    names = [f"s-{index}" for index in range(8)]
    each = [replace(results, scenarios=(replace(results.scenarios[0], id=one),)) for one in names]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(acceptance.accept_into, [BASELINE] * len(names), each))
    assert sorted(entry.id for entry in read_results(BASELINE).scenarios) == names


def test_a_baseline_that_cannot_be_written_leaves_no_green_report(monkeypatch):
    monkeypatch.setattr(acceptance, "is_yet_to_be_made", lambda path: path.mkdir() or True)
    with pytest.raises(HostError, match="cannot write the baseline"):
        invoke(*GATE, "--accept", "--only=cma-vader", "--markdown=a.md")
    assert Path("a.md").read_text().startswith("### ❓ cannot tell, since cannot write the base")


def test_the_gate_of_many_scenarios_is_not_summed_up_after_each(monkeypatch):
    path = declare(production="Production()") / "scenario.py"
    many = "many = [replace(scenario, id=f's-{i}') for i in range(60)]"
    path.write_text(f"from dataclasses import replace\n{path.read_text()}{many}")
    sums, results = [], Draft.results
    monkeypatch.setattr(Draft, "results", lambda self: sums.append(1) or results(self))
    invoke(*GATE[:3], "--json=out.json", *(f"--only=s-{i}" for i in range(60)))
    assert len(read_results(Path("out.json")).scenarios) == 60
    assert len(sums) < 20


def test_the_line_that_runs_it_again_does_after_a_first_accept_that_was_red(monkeypatch):
    replay(monkeypatch, lambda spec: None if spec.ranks else "bus-error")
    Path("my script.py").write_text("pass")
    own = ["--command", "python 'my script.py'", "--copy", "my script.py", "--patience", "7"]
    first = invoke(*GATE, "--accept", "--only=command", "--runtime=runc", *own)
    _, *words = shlex.split(first.output.partition("that again:\n")[2].splitlines()[0])
    assert {*own, "--runtime=runc"} <= {*words}
    assert (first.exit_code, invoke(*words).exit_code) == (1, 1)
