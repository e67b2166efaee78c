import json
import sys
from pathlib import Path

import pytest

from support import BUILT_IN, NO_ENGINE, cli, declare, judged

pytestmark = pytest.mark.commands


def test_list_as_json_has_the_contracts_keys():
    rows = {row["id"]: row for row in json.loads(cli("list", "--json", "-").stdout)}
    assert list(rows) == BUILT_IN
    assert rows["cma-vader"].items() >= {"fidelity": "exact", "gpus": 0, "symptom": "noise"}.items()
    assert "single-copy-off" in rows["cma-vader"]["fixes"]


def test_list_shows_the_users_scenarios_beside_the_built_in_ones():
    declare()
    declare("other", parent="elsewhere")
    assert "mine " in cli("list").stdout
    listed = cli("list", "--scenarios", "elsewhere").stdout
    assert ("other " in listed, "mine " in listed, "cma-ucx " in listed) == (True, False, True)


def test_scenarios_in_a_list_count_and_an_editors_litter_does_not():
    folder = declare()
    (folder / ".#workload.py").symlink_to("nowhere")
    with (folder / "scenario.py").open("a") as file:
        file.write("import dataclasses\nmore = [dataclasses.replace(scenario, id='listed')]\n")
    assert "listed " in cli("list").stdout


def test_a_locale_that_cannot_show_a_title_is_no_error():
    declare(title="'Caf\\u00e9'")
    assert "Caf\\xe9" in cli("list", env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_declaration_saved_on_windows_is_never_passed_over(encoding):
    path = declare() / "scenario.py"
    path.write_text("# Mine\n" + path.read_text(), encoding=encoding, newline="\r\n")
    done = cli("list")
    assert "mine " in done.stdout if encoding == "utf-8-sig" else str(path) in done.stderr


def assert_refused(done, cause, way_out):
    assert (done.returncode, done.stdout) == (2, "")
    first, second = done.stderr.splitlines()
    assert first.startswith("error: ")
    assert cause in first
    assert way_out in second
    assert not Path(".ddp-harness").exists()


@pytest.mark.parametrize(
    ("arguments", "cause", "way_out"),
    [
        ("run shm-dataloder", "unknown scenario 'shm-dataloder'", "Did you mean shm-dataloader?"),
        ("run shm", "unknown scenario 'shm'", "shm-dataloader or shm-enospc"),
        ("run --runtime dokcer", "unknown runtime 'dokcer'", "Did you mean docker?"),
        ("run --runtime lxc", "unknown runtime 'lxc'", "Choose from auto, docker, kubernetes, "),
        ("run --target stack:refrence", "unknown stack 'refrence'", "Did you mean reference?"),
        (
            "run --target stack:",
            "unknown stack ''",
            "Choose from cuda, frameworks, latest, reference.",
        ),
        ("run --target stack:latest+ucx", "'+ucx' does not name", "+PACKAGE=VERSION"),
        ("run --target latest", "is read as an image", "Did you mean stack:latest?"),
        ("run --target stak:latest", "is read as an image", "Did you mean stack:latest?"),
        ("run --target ./venv", "unknown target './venv'", "Did you mean env:./venv?"),
        ("run --target=", "unknown target ''", "Give stack:NAME"),
        ("run --target my/image", "no Docker engine answers", "DOCKER_HOST"),
        ("run --target my/image --runtime runc", "runc cannot run", "--runtime docker"),
        ("run --target env:nowhere", "is not an environment", "Give the folder"),
        (f"run --target env:{sys.prefix} --runtime docker", "cannot run under", "--runtime runc"),
        ("run --target stack:latest --target stack:reference", "one --target", "pytest"),
        ("run --json nowhere/out.json", "cannot write", "a folder that exists"),
        ("run --scenarios nowhere", "there is no scenario in nowhere", "scenario.py"),
        ("stack build lates", "unknown stack", "Did you mean latest?"),
        ("stack image reference --tag Big", "not a valid image name", "lower-case"),
    ],
    ids=lambda value: value.replace(sys.prefix, "PREFIX")[:40],
)
def test_wrong_input_is_refused_before_anything_starts(arguments, cause, way_out, tmp_path):
    cache = tmp_path / "cache"
    done = cli(*arguments.split(), env={**NO_ENGINE, "XDG_CACHE_HOME": str(cache)})
    assert_refused(done, cause, way_out)
    assert not cache.exists()


@pytest.mark.parametrize(
    ("fields", "cause", "way_out"),
    [
        ({"fault": "Conditions(shm='64 megs')"}, "scenario.py:6: unknown size '64 megs'", "'64m'"),
        ({"fault": "Conditions(shm=64)"}, "is only 64 bytes", "Did you mean '64m'?"),
        (
            {"fault": "Conditions(shm_size='1g')"},
            "scenario.py:6: TypeError",
            "docs/reference/scenario-api.md",
        ),
        ({"fault": "Conditions(shm=1g)"}, "scenario.py:6: SyntaxError", "Correct"),
        ({"workload": "Workload('train.py')"}, "train.py does not exist", "Create it"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_line(fields, cause, way_out):
    declare(**fields)
    assert_refused(cli("run", "mine"), cause, way_out)


def test_two_scenarios_cannot_share_an_id():
    declare("one", id="'same'")
    declare("two", id="'same'")
    assert_refused(cli("list"), "both declare 'same'", "another id")


def test_a_wrong_timeout_scale_is_refused():
    assert_refused(cli("run", env={"DDP_HARNESS_TIMEOUT_SCALE": "slow"}), "=slow", "such as 3")


@pytest.mark.usefixtures("reference")
def test_the_results_file_and_the_records(runtime):
    declare()
    code, results, _ = judged("mine", "--repeat", 2, "--runtime", runtime.name)
    assert (code, results["format"], results["target"]["name"]) == (0, 1, "stack:reference")
    assert results["target"]["digest"].startswith("sha256:")
    versions = results["target"]["versions"]
    assert [versions[name][:4] for name in ("python", "torch", "openmpi", "ucx")] == [
        *("3.11", "2.1.", "4.1.", "1.15")
    ]
    (scenario,) = results["scenarios"]
    assert scenario["runtime"] == runtime.name
    faults = [run for run in scenario["runs"] if run["case"] == "fault"]
    assert len({run["log"] for run in faults}) == 2
    for run in faults:
        assert (run["outcome"], run["exit_code"], run["seconds"] > 0) == ("symptom", 1, True)
        assert "OSError: [Errno 28]" in Path(run["log"]).read_text()
        record = json.loads(Path(run["log"]).with_name("record.json").read_text())
        assert record["spec"]["limits"]["shm"] == record["readback"]["shm"] == 4 << 20
        for cap in record["spec"]["safety_caps"]:
            assert record["spec"]["limits"][cap] is not None


@pytest.mark.usefixtures("reference")
def test_no_result_is_reused_from_an_earlier_invocation():
    declare()
    first, second = (judged("mine")[1]["scenarios"][0]["runs"][0]["log"] for _ in range(2))
    assert first != second
    assert cli("clean").returncode == 0
    assert Path(first).exists()


def test_a_missing_engine_is_never_success():
    code, results, printed = judged("cma-ucx", "--runtime", "docker", env=NO_ENGINE)
    assert (code, results["scenarios"][0]["verdict"]) == (3, "unsupported")
    assert "no Docker engine answers" in printed


@pytest.mark.usefixtures("reference", "docker")
def test_auto_takes_docker_where_runc_does_not_work():
    declare()
    code, results, _ = judged("mine", env={"DDP_HARNESS_RUNC": "false"})
    assert (code, results["scenarios"][0]["runtime"]) == (0, "docker")


def test_doctor_says_how_to_get_what_is_missing(runc):
    done = cli("doctor", env=NO_ENGINE)
    assert done.returncode == 0
    assert "  shm            yes" in done.stdout
    assert "docker: unavailable" in done.stdout
    assert "point DOCKER_HOST" in done.stdout
    assert cli("doctor", env={**NO_ENGINE, "DDP_HARNESS_RUNC": "false"}).returncode == 3
