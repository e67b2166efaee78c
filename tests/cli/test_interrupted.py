"""However a command ends, its verdicts are kept, and nothing passes for a success."""

import json
import os
import resource
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import typer

from harness.cli.compare import compare
from harness.cli.report import report
from harness.cli.run import run
from harness.core.errors import HostError, InputError
from harness.gate.options import read_options
from harness.reproduce.reproducer import Reproducer
from harness.results import merging
from harness.results.document import IncompleteEntry, ScenarioEntry, ShardEntry
from harness.results.result import Verdict
from harness.results.results_file import to_json
from support import BARE, COMMAND, declare, verdicts, wait_until

pytestmark = pytest.mark.usefixtures("under_a_cap")

TARGET = f"stack:{BARE}"
GREEN = replace(
    merging.unprobed("image"),
    scenarios=(ScenarioEntry(id="a", verdict=Verdict.REPRODUCED, reason="why", runs=()),),
)
CUT = replace(GREEN, incomplete=IncompleteEntry(reason="interrupted by SIGINT", pending=("b",)))
ONLY = ["--only", "a-quick", "--only", "z-endless"]


def load(path):
    return json.loads(Path(path).read_text())


def stopped(number, *arguments):
    """Signals the command once it has one verdict, while another can never come."""
    small = {"production": "Production()", "workload": "Workload(ranks=1)"}  # so that both fit
    declare("a-quick", **small)
    declare("z-endless", script="import time; time.sleep(600)", **small)
    for name in ("out.json", "out.xml"):
        Path(name).write_text("an earlier run's")

    def has_a_verdict():
        assert process.poll() is None
        return any(load(path)["scenarios"] for path in Path().glob(".ddp-harness/*/*.json"))

    outputs = ["--json", "out.json", "--junit", "out.xml"]
    with subprocess.Popen(
        [*COMMAND, *arguments, *outputs],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` would ignore it
    ) as process:
        try:
            wait_until(has_a_verdict, 120)
            process.send_signal(number)
            process.send_signal(number)  # as `timeout` does, to the process and to its group
            printed, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "Traceback" not in printed
    assert Path("out.json.earlier").read_text() == "an earlier run's"
    return process.returncode, printed


@pytest.mark.usefixtures("runc", "bare")
@pytest.mark.parametrize(
    ("number", "arguments", "verdict"),
    [
        (signal.SIGINT, ["run", "a-quick", "z-endless", "--target", TARGET], "reproduced"),
        (signal.SIGTERM, ["gate", TARGET, "--profile", "job.toml", *ONLY], "passed"),
        (signal.SIGTERM, ["compare", TARGET, TARGET, *ONLY], "reproduced"),
    ],
    ids=["run", "gate", "compare"],
)
def test_a_signal_leaves_every_output_marked(number, arguments, verdict):
    Path("job.toml").write_text('shm = "1g"')
    accept = ["--baseline", "new.json", "--accept"] if "gate" in arguments else []
    code, printed = stopped(number, *arguments, *accept)
    assert code == 128 + number
    results = load("out.json").get("new", load("out.json"))
    assert verdicts(results) == {"a-quick": verdict}
    reason = f"interrupted by {number.name}"
    assert results["incomplete"] == {"reason": reason, "pending": ["z-endless"]}
    assert f"{reason}; no verdict on z-endless" in printed
    assert f'<error message="{reason}' in Path("out.xml").read_text()
    assert not Path("new.json").exists()


@pytest.mark.usefixtures("runc", "bare")
def test_sigkill_leaves_the_verdicts_among_the_records():
    stopped(signal.SIGKILL, "run", "a-quick", "z-endless", "--target", TARGET)
    (kept,) = map(load, Path().glob(".ddp-harness/*/results.json"))
    assert verdicts(kept) == {"a-quick": "reproduced"}
    assert kept["incomplete"]["pending"] == ["z-endless"]
    assert load("out.json")["incomplete"]
    assert not Path("out.xml").exists()


@pytest.mark.parametrize(("verdict", "code"), [(Verdict.REPRODUCED, 3), (Verdict.BROKEN, 1)])
def test_a_host_error_halfway_keeps_the_verdicts_in_order(verdict, code, monkeypatch):
    def judge_all(self, entries, repeat):
        for entry in (entries[2], entries[0]):
            yield ScenarioEntry(id=entry.scenario.id, verdict=verdict, reason="why", runs=())
        raise HostError("the engine is gone", "Start it.")

    monkeypatch.setattr(Reproducer, "judge_all", judge_all)
    with pytest.raises(HostError, match="the engine is gone") as caught:
        run(["cma-ptrace", "cma-ucx", "cma-vader"], json_file="out.json")
    assert caught.value.exit_code == code
    assert [*verdicts(load("out.json"))] == ["cma-ptrace", "cma-vader"]
    assert load("out.json")["incomplete"] == {
        "reason": "the engine is gone",
        "pending": ["cma-ucx"],
    }


@pytest.mark.parametrize(
    "command",
    [
        lambda **outputs: report([Path("green.json"), Path("cut.json")], **outputs),
        lambda **outputs: compare("green.json", "cut.json", **outputs),
        lambda **outputs: compare("cut.json", "green.json", **outputs),
    ],
    ids=["report", "new", "old"],
)
def test_incomplete_results_are_no_success_in_any_rendering(command, capsys):
    Path("green.json").write_text(to_json(GREEN))
    Path("cut.json").write_text(to_json(CUT))
    files = {"junit": "a.xml", "markdown": "a.md", "html": "a.html"}
    with pytest.raises(typer.Exit) as ending:
        command(**files)
    assert ending.value.exit_code == 3
    for text in [capsys.readouterr().out, *(Path(name).read_text() for name in files.values())]:
        assert "(incomplete)" in text
        assert "interrupted by SIGINT; no verdict on b" in text


@pytest.mark.parametrize("results", [CUT, replace(GREEN, shard=ShardEntry(index=1, count=2))])
def test_a_part_of_the_results_is_no_baseline(results):
    Path("job.toml").write_text('shm = "1g"')
    Path("old.json").write_text(to_json(results))
    unset = dict.fromkeys(("select", "ranks", "workers", "batch_bytes"))
    with pytest.raises(InputError, match="is no baseline"):
        read_options(Path("job.toml"), baseline=Path("old.json"), **unset)


def test_an_output_with_no_room_costs_neither_the_others_nor_the_earlier_file():
    Path("green.json").write_text(to_json(GREEN))
    for name in ("a.md", "a.html"):
        Path(name).write_text("an earlier run's")
    done = subprocess.run(
        [*COMMAND, "report", "green.json", "--junit=/dev/full", "--markdown=a.md", "--html=a.html"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 3
    assert "cannot write /dev/full: No space left on device" in done.stderr
    assert "cannot write a.html: File too large" in done.stderr
    assert sorted(os.listdir()) == ["a.html.earlier", "a.md", "green.json"]
    assert "reproduced" in Path("a.md").read_text()


def test_an_input_is_not_lost_to_the_file_that_is_moved_aside():
    for name in ("out.json", "out.json.earlier"):
        Path(name).write_text(to_json(CUT if name == "out.json" else GREEN))
    with pytest.raises(InputError, match=r"out\.json\.earlier"):
        compare("out.json.earlier", "out.json.earlier", json_file="out.json")
    assert Path("out.json.earlier").read_text() == to_json(GREEN)


def test_an_open_descriptor_is_written_to_and_not_moved_aside():
    Path("green.json").write_text(to_json(GREEN))
    with open("log", "w") as log, suppress(typer.Exit):
        report([Path("green.json")], markdown=f"/dev/fd/{log.fileno()}")
    assert sorted(os.listdir()) == ["green.json", "log"]
    assert "reproduced" in Path("log").read_text()
