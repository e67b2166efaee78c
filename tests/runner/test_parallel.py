"""Runs side by side, and ranks that are forked from one import of torch."""

import json
import os
import subprocess
import sys
from contextlib import closing
from itertools import combinations
from math import inf
from pathlib import Path

import pytest
import typer

from harness.cli.gate import gate
from harness.core.errors import InputError
from harness.host import paths
from harness.host.progress import to_stderr
from harness.inside.layout import QUICK_IMPORT
from harness.reproduce.reproducer import Reproducer
from harness.runner.admission import admitted
from harness.runner.store import Store
from harness.runtimes.allowance import allowance
from harness.scenario import catalogue
from support import BARE, FILL_SHM, ROOT, declare, judged, outcomes, verdicts

CACHE_HOME = paths.cache().parent
TARGET = f"stack:{BARE}"
# Two such runs fit side by side on a small host.
ONE_RANK = "Workload(ranks=1)"
# Containers share the host's monotonic clock.
TIMED = """
    import os, time
    print("span", time.monotonic())
    time.sleep(float(os.environ.get("STAY", 0)))
    print("span", time.monotonic())
"""
FIXES = "{name: Conditions(shm='64m', env={'NAME': name, 'STAY': '%s'}%s) for name in 'ab'}"


def overlaps(results, cases=""):
    runs = [run for one in results["scenarios"] for run in one["runs"] if cases in run["case"]]
    logs = [Path(run["log"]).read_text() for run in runs]
    spans = [[float(line[5:]) for line in log.splitlines() if line[:5] == "span "] for log in logs]
    return sum(min(a) < max(b) and min(b) < max(a) for a, b in combinations(spans, 2))


@pytest.mark.parametrize(
    ("jobs", "limit", "together"),
    [("", "", True), ("1", "", False), ("", ", ulimits={'msgqueue': 4096}", False)],
)
def test_fixes_run_side_by_side_unless_they_could_disturb_each_other(runc, jobs, limit, together):
    fixes = FIXES % (2 if together else 0.3, limit)
    declare(script=TIMED + FILL_SHM, fixes=fixes, workload=ONE_RANK)
    code, results, _ = judged("mine", "--target", TARGET, env={"DDP_HARNESS_JOBS": jobs})
    assert (code, verdicts(results)) == (0, {"mine": "reproduced"})
    cases = list(outcomes(results["scenarios"][0]))
    assert cases == ["control", "fault", "fix[a]", "fix[b]"]
    assert bool(overlaps(results)) == together


def test_pytest_runs_the_next_scenarios_meanwhile_but_not_one_that_is_skipped(
    runc, pytester, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE_HOME))  # pytester moves HOME
    for name in ("one", "skipped", "two"):
        script = f"{TIMED}\n    print({name!r}){FILL_SHM}"
        declare(
            name,
            script=script,
            workload=ONE_RANK,
            control="Conditions(env={'STAY': '2'})",
            fault="Conditions(shm='4m', env={'STAY': '0'})",
        )
    pytester.makeconftest("""
        def pytest_collection_modifyitems(items):
            items[1].add_marker("skip")
    """)
    pytester.runpytest_subprocess("--target", TARGET, "--json=r.json").assert_outcomes(2, 1)
    results = json.loads(Path("r.json").read_text())
    assert overlaps(results, "control") == 1
    assert not any("skipped" in log.read_text() for log in Path().rglob("output.log"))


@pytest.mark.parametrize("jobs", ["0", "many", "-1", "²"])
def test_a_bad_number_of_jobs_is_an_input_error(jobs, monkeypatch):
    monkeypatch.setenv("DDP_HARNESS_JOBS", jobs)
    with pytest.raises(InputError, match="DDP_HARNESS_JOBS"):
        Reproducer(TARGET, "runc", [], Store(Path("records/one")), to_stderr)


def test_in_a_gate_only_the_users_command_has_the_host_to_itself(runc, monkeypatch):
    claims = []

    def noted(claim, *rest):
        claims.append(claim)
        return admitted(claim, *rest)

    monkeypatch.setattr("harness.runner.runner.admitted", noted)
    declare(production="Production()")
    Path("job.toml").write_text('shm = "1g"')
    with pytest.raises(typer.Exit):
        gate(TARGET, Path("job.toml"), only=["mine"], command="true", runtime="runc")
    assert [claim.ranks for claim in claims if claim.alone] == [0]
    assert 2 in [claim.ranks for claim in claims]


def test_closing_the_results_ends_the_runs_under_way_and_the_session_goes_on(runc):
    folders = [
        declare("endless", script="import signal; signal.pause()", workload=ONE_RANK),
        declare("quick", workload=ONE_RANK),
    ]
    entries = [catalogue.load((folder / "scenario.py").resolve())[0] for folder in folders]
    store = Store(Path("records/one"))
    with closing(Reproducer(TARGET, "runc", entries, store, to_stderr)) as session:
        with closing(session.judge_all(entries)) as results:
            assert next(results).id == "quick"
            started = [path for path in store.folder.glob("*/") if path.name[0] != "."]
            [unfinished] = [path for path in started if not (path / "record.json").exists()]
        assert not (unfinished / "record.json").exists()
        assert session.judge(entries[1]).verdict == "reproduced"


@pytest.mark.parametrize(
    ("own", "files", "allowed"),
    [
        ("0::/a/b", {"a/memory.max": "900", "a/b/memory.max": "max"}, (900, inf, inf)),
        ("0::/a/b", {"a/cpu.max": "max 100", "a/b/cpu.max": "150 100"}, (inf, 1.5, inf)),
        # In a container with no cgroup namespace, the mount is the job's own cgroup.
        ("4:memory:/docker/x", {"memory/memory.limit_in_bytes": "700"}, (700, inf, inf)),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            (inf, 2, inf),
        ),
        ("0::/a/b", {"a/pids.max": "80", "a/b/pids.max": "max"}, (inf, inf, 80)),
        (None, {}, (inf, inf, inf)),
    ],
)
def test_the_limits_on_the_harness_itself_bound_the_room(tmp_path, own, files, allowed):
    for name, text in {**files, **({"own": own} if own else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert allowance(tmp_path, tmp_path / "own") == allowed


def test_a_container_beside_the_harness_shares_only_the_limits_above_both(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    for name, text in {"own": "0::/a/b", "a/pids.max": "80", "a/b/pids.max": "9"}.items():
        (tmp_path / name).write_text(text)
    assert allowance(tmp_path, tmp_path / "own", beside=True).pids == 80


WHO_AM_I = """
    import os, sys
    was_loaded = "torch" in sys.modules
    from harness.inside import job
    import beside
    seen = [was_loaded, __name__, sys.argv[1:], os.environ["LOCAL_RANK"]]
    job.report(seen, expected=[True, "__main__", ["--size=3"], str(job.rank())])
    if "STALL" in os.environ:
        job.ready()
        import signal
        signal.pause()
"""


def test_forked_ranks_run_as_scripts_and_each_has_its_stack_in_a_hang(runc, reference):
    folder = declare(
        script=WHO_AM_I,
        workload="Workload(preload=True)",
        control="Conditions(args={'size': 3})",
        fault="Conditions(env={'STALL': '1'})",
        symptom="Hang(r'signal.pause', patience=0.5)",
        fixes="{'unproved': Conditions(gpus=99)}",
    )
    (folder / "beside.py").touch()
    _, results, _ = judged("mine", "--runtime", "runc")
    [scenario] = results["scenarios"]
    assert outcomes(scenario) == {"control": "clean", "fault": "symptom"}
    stacks = Path(scenario["runs"][1]["log"]).with_name("stacks.txt").read_text()
    assert " of rank 0," in stacks
    assert " of rank 1," in stacks


def test_preloading_is_passed_over_where_it_cannot_work(runc):
    declare(workload="Workload(preload=True)")
    assert verdicts(judged("mine", "--target", TARGET)[1]) == {"mine": "reproduced"}


def test_a_child_that_the_import_left_is_not_taken_for_a_rank():
    Path("torch").mkdir()
    Path("torch/__init__.py").write_text(
        "import os\n"
        "child = os.fork() or os._exit(0)\n"
        "os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)"
    )
    Path("rank.py").write_text("raise SystemExit(7)")
    launcher = [sys.executable, "-m", "harness.inside.launcher", "--preload", "1", "rank.py"]
    done = subprocess.run(launcher, env={**os.environ, "PYTHONPATH": str(ROOT)}, timeout=60)
    assert done.returncode == 7


@pytest.mark.parametrize(("setting", "during"), [({}, False), ({QUICK_IMPORT: "0"}, True)])
def test_the_collector_is_off_only_while_torch_is_imported(runc, reference, setting, during):
    folder = declare(
        script=f"""
            import gc
            before = gc.isenabled()
            import torch
            from harness.inside import job
            job.report([before, torch.collecting, gc.isenabled()], expected=[True, {during}, True])
        """,
        control=f"Conditions(env={setting})",
        fault="Conditions(env={'FAULT': 'none'})",
    )
    (folder / "torch.py").write_text("import gc\ncollecting = gc.isenabled()\n")
    [scenario] = judged("mine", "--runtime", "runc")[1]["scenarios"]
    assert outcomes(scenario) == {"control": "clean", "fault": "clean"}
