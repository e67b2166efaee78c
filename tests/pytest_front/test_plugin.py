import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.host import paths
from support import BUILT_IN, NO_ENGINE, ROOT, declare

pytestmark = pytest.mark.commands

CACHE_HOME = paths.cache().parent
ENV = f"env:{sys.prefix}"


@pytest.fixture
def run(pytester, monkeypatch):
    # pytester moves HOME, and the stack would be built again.
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE_HOME))
    return lambda *arguments: pytester.runpytest_subprocess(*arguments, timeout=600)


@pytest.mark.usefixtures("reference")
@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_summary_has_each_verdict_and_each_outcome(run, workers):
    declare("one")
    declare("two", fixes="{'prayer': Conditions()}")
    result = run("scenarios/", "-n", workers, "--strict-markers", "--junitxml=junit.xml")
    assert result.ret == 1
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        [
            "expected: fix?prayer? exits 0, and every rank reports the expected result",
            "seen:     fix?prayer? was symptom: OSError: ?Errno 28? No space left on device",
            "*| OSError: *",
            "record:   */.ddp-harness/*",
            "again:    ddp-harness run two --target stack:reference --runtime * --scenarios */two",
            "*= ddp-harness =*",
            "one: reproduced (stack:reference, *)",
            "  control  *clean *",
            "  fault  *symptom *OSError: ?Errno 28? No space left on device",
            "  fix?more-shm?  clean *",
            "two: fix-failed (stack:reference, *)",
            "1 reproduced, 1 fix-failed",
        ]
    )
    # One control, one fault and one fix serve both scenarios, and both workers.
    records = [*map(Path.read_text, Path(".ddp-harness").glob("*/*/record.json"))]
    assert sum("workload.py" in text for text in records) == 3
    assert len(records) <= 4  # and one probe, unless its facts were kept


@pytest.mark.usefixtures("reference", "runc")
def test_each_target_is_an_item(run):
    declare()
    result = run("-v", "--target", "stack:reference", f"--target={ENV}", "--runtime", "runc")
    result.stdout.fnmatch_lines(["*mine?stack:reference? PASSED*", "*mine?env:*PASSED*"])
    assert result.ret == 0


# Some of each kind, so that a new scenario changes no list here.
ON_MPI_ALONE = [
    *("cma-ptrace", "cma-ucx", "cma-vader", "mpi-docker0", "mpi-exception-hang", "mpi-root"),
    *("mpi-singleton", "mpi-slots", "shm-mpi", "shm-ucx"),
]
MIXED = [*ON_MPI_ALONE, "fork-mpi", "nccl-timeout", "node-lost", "shm-dataloader", "shm-nccl"]


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        (["-k", "shm"], " ".join(name for name in BUILT_IN if "shm" in name)),
        (["-m", "mpi and not torch", "-k", " or ".join(MIXED)], " ".join(ON_MPI_ALONE)),
        (["-m", "stand_in and ddp_scenario", "-k", "fork-mpi or node-lost"], "fork-mpi"),
    ],
)
def test_selection(run, selection, ids):
    result = run(ROOT / "scenarios", "--collect-only", "-q", "-p", "no:cacheprovider", *selection)
    assert [
        line.split("::")[1].split("[")[0] for line in result.outlines if "::" in line
    ] == ids.split()
    assert result.ret == 0


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        (["-m", "symptom_hang and layer_data"], "stuck"),
        (["-m", "symptom_wrong_result or launcher_mpirun"], "data-wrong stuck"),
        (["-m", "layer_gpu"], ""),
        (["-k", "data"], "data-wrong"),
        (["-k", "not (Hang or data)"], "full stuck"),
        (["-k", "not wrong", "-m", "symptom_crash"], "full"),
        (["-k", "stuck or hang", "-m", "symptom_hang"], "stuck"),
    ],
)
def test_markers_browse_the_catalogue_and_do_not_widen_what_k_selects(pytester, selection, ids):
    declare("full")
    declare("data-wrong", symptom="WrongResult()", layer="'ddp'")
    declare("stuck", symptom="Hang()", layer="'data'", workload="Workload(launcher='mpirun')")
    result = pytester.runpytest("scenarios", "--collect-only", "-q", "--strict-markers", *selection)
    assert re.findall(r"::([\w-]+)\[", result.stdout.str()) == ids.split()
    assert result.ret == (0 if ids else pytest.ExitCode.NO_TESTS_COLLECTED)


def test_workers_select_by_those_markers_and_a_stand_in_is_shown_as_one(run):
    declare("full")
    declare("stuck", symptom="Hang()", stand_in="'a pipe for a switch'")
    options = ["-n", "1", "--strict-markers", "--runtime", "docker", "--junitxml=junit.xml"]
    result = run("scenarios", "-m", "symptom_hang", *options)
    result.assert_outcomes(skipped=1, errors=1)
    result.stdout.fnmatch_lines(["stuck: unsupported (stand-in; *", "*: a pipe for a switch"])
    assert 'name="stand_in" value="a pipe for a switch"' in Path("junit.xml").read_text()


def test_a_declaration_can_be_named_on_the_command_line(run):
    result = run(declare() / "scenario.py", "--collect-only")
    result.stdout.fnmatch_lines(["*1 test collected*"])
    result.stdout.no_fnmatch_line("*<Module*")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_judging_nothing_is_not_a_success(run, pytester, monkeypatch, workers):
    declare()
    pytester.makepyfile("def test_another(): assert 1 + 1 == 2")
    monkeypatch.setenv("DOCKER_HOST", NO_ENGINE["DOCKER_HOST"])
    result = run("--runtime", "docker", "-n", workers)
    result.assert_outcomes(passed=1, skipped=1, errors=1)
    result.stdout.fnmatch_lines(["mine: unsupported*", "*DOCKER_HOST*", "no scenario was judged*"])
    assert result.ret == 1


@pytest.mark.usefixtures("reference", "runc")
def test_a_target_on_which_nothing_ran_does_not_pass_beside_another(run):
    declare(needs="['torch']")
    result = run("--target", "stack:reference", "--target", ENV)
    result.assert_outcomes(passed=1, skipped=1, errors=1)
    result.stdout.fnmatch_lines([f"no scenario was judged on {ENV}, *"])
    assert result.ret == 1


def test_the_runtimes_name_is_not_taken_for_a_folder(run, pytester):
    pytester.mkdir("docker")
    pytester.makeini("[pytest]\ntestpaths = scenarios")
    conftest = declare().parent / "conftest.py"
    conftest.write_text("def pytest_addoption(parser): parser.addoption('--theirs')")
    assert run("--runtime", "docker", "--theirs=1", "--collect-only").ret == 0


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_project_keeps_its_own_module_named_harness(run, pytester, workers):
    pytester.makepyfile(
        **{
            "tests/harness": "def make(): return 1",
            "tests/test_theirs": "from harness import make\ndef test_it(): assert make() == 1",
            "tests/zoo/scenario": "from harness import make",
        }
    )
    run("-n", workers).assert_outcomes(passed=1)


def test_scenarios_skipped_by_a_marker_are_not_a_success_either(run, pytester):
    declare()
    pytester.makeconftest("def pytest_itemcollected(item): item.add_marker('skip')")
    assert run().ret == 1
    assert run("--setup-plan").ret == 0


@pytest.mark.parametrize("option", [("--target", "stack:lates"), ("--runtime", "rnuc")])
def test_a_wrong_option_is_a_usage_error(run, option):
    declare()
    result = run(*option, "-n", "2")
    result.stderr.fnmatch_lines(["ERROR: unknown *", "Did you mean *"])
    assert result.ret == pytest.ExitCode.USAGE_ERROR


def test_a_wrong_declaration_is_a_collection_error(run):
    declare(fault="Conditions(shm='lots')")
    result = run()
    result.stdout.fnmatch_lines(["*scenario.py:6: unknown size 'lots' for shm", "Write a number*"])
    assert result.ret == pytest.ExitCode.INTERRUPTED


def test_a_project_without_scenarios_sees_no_change(run, pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--target')")
    pytester.makepyfile(
        scenario="raise SystemExit('this is another kind of scenario')",
        test_theirs="""
            import pytest
            def test_option(request): assert request.config.getoption("target") == "arm64"
            @pytest.mark.gpu
            def test_skipped(): pytest.skip()
        """,
    )
    with_plugin, without = (
        run("--target", "arm64", "-q", *more) for more in ([], ["-p", "no:ddp-harness"])
    )
    assert (with_plugin.ret, with_plugin.outlines[:-1]) == (0, without.outlines[:-1])
    assert not Path(".ddp-harness").exists()


def test_loading_the_plugin_imports_next_to_nothing():
    code = "import sys, pytest; m = {*sys.modules}; import harness.plugin; print(*{*sys.modules}-m)"
    new = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert sorted(new) == [
        *(
            "harness",
            "harness.host",
            "harness.host.paths",
            "harness.plugin",
            "harness.pytest_front",
            "harness.pytest_front.places",
            "harness.pytest_front.summary",
        )
    ]


def test_an_environment_runs_with_pytest_and_runc_alone(run, pytester, runc):
    declare()
    pytester.makeconftest(
        """
        import sys
        sys.modules.update(dict.fromkeys(["docker", "rattler", "rich", "typer", "torch", "mpi4py"]))
        """
    )
    run("--target", ENV).assert_outcomes(passed=1)
