"""The gate's checks on images that are really broken, and on sound ones that look odd.

Most are on Python 3.6 with Open MPI, where a job takes half a second.
"""

import hashlib
import json
import re
import shlex
import uuid
from pathlib import Path

import pytest

from support import BARE, ROOT, archive, cli, gated

ROOMY = 'shm = "1g"\n'
SITE = "/opt/stack/lib/python3.6/site-packages"
BASELINE = ("--baseline", "baseline.json")
ACTIVATES = '#!/bin/sh\nexport PATH=/opt/stack/bin SEEN="$GIVEN"\necho set >/tmp/up\n'
ABORTS_AT_EXIT = """import atexit, os, sys
if "RANK" in os.environ and "-c" not in sys.orig_argv:
    atexit.register(os.abort)
"""


def only(*names):
    return [f"--only={name}" for name in names]


def findings(results):
    return {one["id"]: one["verdict"] for one in results["gate"]["findings"]}


def said(results, name):
    gate = results["gate"]
    entry = next(one for one in (*gate["findings"], *gate["exercised"]) if one["id"] == name)
    return f"{entry['reason']} {entry['advice']}"


def entrypoint(*words):
    return f"ENTRYPOINT {json.dumps(words)}"


def package(name, source="", version="1.0"):
    info = f"{SITE}/{name}-{version}.dist-info"
    return {
        f"{SITE}/{name}/__init__.py": source,
        f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n",
        f"{info}/RECORD": f"{name}/__init__.py,,\n",
    }


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        (["/entry"], 'exec "$@"'),
        pytest.param(["/entry"], "eval $*", marks=pytest.mark.slow),
        pytest.param(["/entry", "bash", "-c"], 'exec "$@"', marks=pytest.mark.slow),
        pytest.param(["/entry", "python3", "/train.py"], 'exec "$@"', marks=pytest.mark.slow),
    ],
)
def test_the_jobs_inherit_what_an_entrypoint_sets_up(derive, words, ending):
    files = {"/entry": ACTIVATES + ending, "/train.py": "open('/tmp/up', 'w').write('trained')"}
    image = derive("ENV PATH=/nowhere", entrypoint(*words), files=files)
    command = 'test "$SEEN $(cat /tmp/up)" = "by-the-file set"'
    profile = ROOMY + 'env = {GIVEN = "by-the-file"}'
    code, results, printed = gated(image, profile, *only("cma-vader"), "--command", command)
    assert (code, findings(results)) == (0, {}), printed
    assert "starts every job" in said(results, "entrypoint")


@pytest.mark.slow
def test_the_job_files_own_entrypoint_is_read_as_its_platform_would_run_it(derive):
    image = derive(
        entrypoint("env", "HF_TOKEN=hunter2hunter2"), files={"/app/entry": '#!/bin/sh\nexec "$@"'}
    )
    service = "services:\n  a:\n    working_dir: /app\n    volumes: [./x:/mnt]\n    "
    for words in (
        "init: true",
        "entrypoint: [./entry]",
        "entrypoint: [bash]\n    command: [entry]",
        "entrypoint: [bash, /mnt/run.sh]",
        "entrypoint: [bash, -c, 'a --token b']",
    ):
        Path("compose.yaml").write_text(service + words)
        code, results, printed = gated(image, Path("compose.yaml"), *only("mpi", "job-command"))
        assert (code, findings(results)) == (0, {}), printed
    assert "hunter2" not in "".join(
        path.read_text() for path in Path().rglob("*") if path.is_file()
    )


def test_a_check_with_nothing_to_try_is_not_green(derive):
    code, results, printed = gated(derive(entrypoint("env")), ROOMY, *only("lightning"))
    assert (code, findings(results)) == (3, {"nothing-judged": "inconclusive"}), printed
    assert "lightning: nothing to try" in printed


@pytest.mark.parametrize(
    ("line", "found"), [('exec "$@"', {}), ('"$@"; :', {"signals": "warning"})]
)
@pytest.mark.slow
def test_sigterm_has_to_reach_the_job(derive, line, found):
    image = derive(entrypoint("/entry"), files={"/entry": f"#!/bin/sh\n{line}"})
    code, results, printed = gated(image, ROOMY, *only("signals"))
    assert (code, findings(results)) == (0, found), printed


def test_an_image_for_another_architecture_is_red_only_if_the_job_asks_for_this_one(engine):
    tag, layer = f"ddp-harness-test:{uuid.uuid4().hex[:12]}", archive({"/bin/python3": "\x7fELF"})
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"architecture": "s390x", "os": "linux", "config": {}, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    files = {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    list(engine.load_image(archive({**files, "layer.tar": layer.decode()})))
    try:
        code, _, printed = gated(tag, ROOMY)
        assert (code, "the image is for s390x" in printed) == (3, True), printed
        code, results, printed = gated(tag, ROOMY + 'architecture = "amd64"')
        assert (code, findings(results)["architecture"]) == (1, "failed"), printed
    finally:
        engine.remove_image(tag)


def test_an_image_whose_user_has_no_account_is_red(derive):
    code, _, printed = gated(derive("USER absent"), ROOMY)
    assert (code, "no container of the image can start" in printed) == (1, True), printed


@pytest.mark.slow
def test_an_image_that_has_always_used_tcp_is_not_red(derive):
    code, results, printed = gated(
        derive("ENV OMPI_MCA_btl=^vader"), ROOMY, *only("cma-vader", "shared-memory")
    )
    assert (code, findings(results)) == (0, {"shared-memory": "warning"}), printed


@pytest.mark.slow
def test_an_entrypoint_may_change_the_user(derive):
    drops = "#!/opt/stack/bin/python3\nimport os, sys\nos.setuid(65534)\n"
    drops += "os.execv(sys.argv[1], sys.argv[1:])"
    image = derive(entrypoint("/entry"), "ENV HOME=/tmp", files={"/entry": drops})
    code, results, printed = gated(image, ROOMY, *only("mpi", "two-nodes-mpi"))
    assert (code, findings(results), results["target"]["start"]["user"]) == (0, {}, "nobody"), (
        printed
    )


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        ('#!/bin/sh\r\nexec "$@"\r\n', 1, "Windows line ends"),
        ('exec "$@"', 1, "does not begin with #!"),
        ('#!/bin/sh\nset -e\n. /opt/env/activate\nexec "$@"', 1, "/opt/env/activate"),
        ('#!/bin/sh\necho no route to the database\nexit 1\nexec "$@"', 3, "no route"),
    ],
)
@pytest.mark.slow
def test_an_entrypoint_that_fails(derive, script, code, words):
    image = derive(entrypoint("/entry"), files={"/entry": script})
    exit_code, results, printed = gated(image, ROOMY, *only("entrypoint"))
    assert (exit_code, words in said(results, "entrypoint")) == (code, True), printed
    assert gated(image, ROOMY + "entrypoint = []", *only("mpi"))[0] == 0


@pytest.mark.slow
def test_the_training_program_is_passed_over_and_what_it_activates_is_not_green(derive):
    files = {"/entry": ACTIVATES + 'exec python3 /train.py "$@"', "/train.py": "while 1: 0"}
    old = derive(entrypoint("/entry"), files=files)
    code, _, printed = gated(old, ROOMY, *only("mpi", "python"), *BASELINE, "--accept")
    assert (code, "in place of the entrypoint's `/entry`" in printed) == (0, True), printed

    system = {"/system/python3": '#!/bin/sh\nexec /opt/stack/bin/python3 "$@"'}
    image = derive("ENV PATH=/system", entrypoint("/entry"), files={**files, **system})
    code, results, printed = gated(image, ROOMY, *BASELINE)
    assert (code, "Put /opt/stack/bin on the PATH" in said(results, "unreached-mpi")) == (3, True)
    for profile, options in [
        (ROOMY, ["--python", "/opt/stack/bin/python3"]),
        (ROOMY + 'env = {PATH = "/opt/stack/bin"}', []),
        (ROOMY + 'entrypoint = ["/opt/stack/bin/python3", "/train.py"]', []),
    ]:
        code, _, printed = gated(image, profile, *only("mpi"), *BASELINE, *options)
        assert code == 0, printed


@pytest.mark.parametrize(
    ("options", "code", "name"),
    [
        (["--require", "torch"], 3, "unreached-torch"),
        (["--require", "absent"], 1, "import-absent"),
        (["--python", "/no/python"], 3, "unreached-python"),
    ],
)
@pytest.mark.slow
def test_what_the_user_names_has_to_be_there(derive, options, code, name):
    exit_code, results, printed = gated(derive(), ROOMY, *only("mpi"), *options)
    assert (exit_code, name in findings(results)) == (code, True), printed


@pytest.mark.slow
def test_a_required_package_may_be_spelt_as_pip_takes_it(derive):
    image = derive(files=package("some_thing"))
    assert gated(image, ROOMY, *only("mpi"), "--require", "Some-Thing")[0] == 0


def test_a_torch_that_the_path_does_not_lead_to_is_never_green(derive):
    files = {
        "/opt/env/bin/python3": "",
        "/opt/env/lib/python3.9/site-packages/torch/__init__.py": "",
    }
    code, results, printed = gated(derive(files=files), ROOMY, *only("cma-vader"))
    assert (code, findings(results)) == (3, {"unreached-torch": "inconclusive"}), printed
    assert "--python /opt/env/bin/python3" in printed


def test_of_400_packages_each_that_fails_costs_only_its_own_result(derive, monkeypatch):
    monkeypatch.setenv("DDP_HARNESS_TIMEOUT_SCALE", "1")
    sources = {
        "crashes": "import ctypes; ctypes.string_at(0)",
        "exits": "import os; os._exit(0)",
        "hangs": "import threading; threading.Event().wait()",
        "poisons": "import sys; sys.modules['victim'] = None",
        "victim": "",
        "timm": "import absent",
        **{f"sound{number}": "" for number in range(394)},
    }
    files = {path: text for name in sources for path, text in package(name, sources[name]).items()}
    files[f"{SITE}/sound0/_fast.cpython-36m-x86_64-linux-gnu.so"] = "cut short"
    files[f"{SITE}/sound1-1.0.dist-info/RECORD"] += "sound1/_pruned.abi3.so,,\n"
    code, results, printed = gated(derive(files=files), ROOMY, *only("imports"))
    warned = {
        f"import-{name}": "warning" for name in ("crashes", "exits", "hangs", "sound0", "sound1")
    }
    assert (code, findings(results)) == (1, {**warned, "import-timm": "failed"}), printed
    assert "SIGSEGV" in said(results, "import-crashes")
    assert sum(one["imports"] is True for one in results["target"]["packages"]) >= 396


@pytest.mark.slow
def test_what_worked_in_the_baseline_is_red_until_it_is_accepted(derive):
    checks = only("imports", "mpirun", "shared-memory", "memory")
    old = derive(files={**package("mine"), "/opt/stack/bin/ssh": "#!/bin/sh\nexit 255"})
    code, results, printed = gated(old, ROOMY, *checks, *BASELINE, "--accept")
    assert (code, findings(results)) == (0, {}), printed
    # A baseline keeps what a narrower gate did not look at.
    assert gated(old, ROOMY, *only("cma-vader"), *BASELINE, "--accept")[0] == 0

    files = {
        **package("mine", "import gone", "2.0"),
        f"{SITE}/sitecustomize.py": "a = b'x' * (80 << 20)",
    }
    new = derive("ENV OMPI_MCA_btl=self,tcp HF_TOKEN=hunter2hunter2", files=files)
    worse = ["import-mine", "mpirun", "shared-memory", "memory"]
    code, results, printed = gated(new, ROOMY, *checks)
    assert (code, findings(results)) == (0, dict.fromkeys(worse[:3], "warning")), printed
    code, results, printed = gated(new, ROOMY, *checks, *BASELINE)
    assert (code, findings(results)) == (1, dict.fromkeys(worse, "failed")), printed
    assert {"mine: 1.0 -> 2.0", "OMPI_MCA_btl: none -> self,tcp"} <= {*results["gate"]["changes"]}
    again = shlex.split(re.search(r"ddp-harness (gate .*)", printed)[1])
    assert cli(*again).returncode == 1
    assert gated(new, ROOMY, *checks, *BASELINE, "--accept")[0] == 0
    assert gated(new, ROOMY, *checks, *BASELINE)[0] == 0
    stored = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert "hunter2" not in "".join(stored)


@pytest.mark.slow
def test_what_a_job_could_count_on_is_red_once_it_is_gone(derive):
    files = {"/opt/stack/bin/ssh": "#!/bin/sh\nexit 255"}
    checks = only("python", "working-folder", "certificates", "proxy", "mpirun")
    old = derive("USER nobody", "WORKDIR /tmp", files=files)
    assert gated(old, ROOMY, *checks, *BASELINE, "--accept")[0] == 0
    settings = "ENV PATH=/first:/opt/stack/bin SSL_CERT_FILE=/none SSL_CERT_DIR=/none"
    settings += " http_proxy=http://127.0.0.1:9"
    new = derive("USER nobody", settings, files={**files, "/first/python": "#!/bin/sh\nexit 1"})
    assert gated(new, ROOMY, *checks)[0] == 0
    _, results, printed = gated(new, ROOMY, *checks, *BASELINE)
    lost = dict.fromkeys(("python", "certificates", "proxy"), "failed")
    assert findings(results) == {**lost, "working-folder": "warning"}
    _, results, printed = gated(derive(files=files), ROOMY, *checks, *BASELINE)
    assert (findings(results), "as root" in printed) == ({"mpirun": "failed"}, True), printed


@pytest.mark.parametrize(("folder", "verdict"), [("/opt", "failed"), ("/", "warning")])
@pytest.mark.slow
def test_a_working_folder_that_its_user_can_no_longer_write(derive, folder, verdict):
    checks, workdir = only("working-folder"), f"WORKDIR {folder}"
    assert gated(derive(workdir), ROOMY, *checks, *BASELINE, "--accept")[0] == 0
    _, results, printed = gated(derive(workdir, "USER nobody"), ROOMY, *checks, *BASELINE)
    assert findings(results)["working-folder"] == verdict, printed


def test_a_red_quotes_its_cause_and_names_the_variable(derive):
    # mpirun itself refuses this one. Open MPI 4 loses some of the notices that ranks send it.
    code, results, printed = gated(derive("ENV A=1 OMPI_MCA_odls=gone B=2"), ROOMY, *only("mpi"))
    assert (code, findings(results)) == (1, {"mpi": "failed"}), printed
    assert "A requested component was not found" in said(results, "mpi")
    assert "Without OMPI_MCA_odls=gone it just passed" in said(results, "mpi")


@pytest.mark.slow
def test_each_transport_is_forced_and_read_back(derive):
    checks = only("transport-shm", "transport-tcp", "transport-ucx")
    code, results, printed = gated(derive("ENV UCX_TLS=tcp,self"), ROOMY, *checks)
    took = [one["reason"].partition("it took ")[2] for one in results["gate"]["exercised"]]
    assert (code, took) == (0, ["shared memory (pml ob1)", "TCP (pml ob1)", "TCP (pml ucx)"])

    damaged = derive(files={"/opt/stack/lib/libucp.so.0": ""})
    code, results, printed = gated(damaged, ROOMY, *checks, *only("cma-ucx"))
    assert (code, findings(results)) == (1, {"transport-ucx": "failed"}), printed
    assert results["scenarios"][0]["verdict"] == "broken"


@pytest.mark.slow
def test_a_setting_that_keeps_a_job_on_one_node_is_red_for_a_job_of_two(derive):
    image = derive("ENV OMPI_MCA_btl=self,vader")
    for profile, verdict in ((ROOMY, "warning"), (ROOMY + "nodes = 2", "failed")):
        _, results, printed = gated(image, profile, *only("two-nodes-mpi"))
        assert findings(results) == {"two-nodes-mpi": verdict}, printed


@pytest.mark.slow
def test_a_fabric_that_only_the_cluster_has_is_a_warning_and_is_listed(derive):
    image = derive(
        "ENV UCX_TLS=rc", files={"/opt/stack/etc/openmpi-mca-params.conf": "pml = ucx\n"}
    )
    code, results, printed = gated(image, ROOMY, *only("mpi", "variables", "cma-vader"))
    assert (code, findings(results)) == (0, {"variable-UCX_TLS": "warning"}), printed
    assert {"UCX_TLS=rc is unset", "OMPI_MCA_pml_ucx_tls=any is set"} <= {
        *results["gate"]["altered"]
    }
    assert gated(image, ROOMY, *only("variables"), "--strict")[0] == 1


@pytest.mark.slow
def test_each_step_of_a_torch_job_has_a_finding_of_its_own(derive):
    site = "/opt/stack/lib/python3.11/site-packages"
    files = {
        "/opt/stack/bin/torchrun": "#!/moved/bin/python",
        f"{site}/sitecustomize.py": ABORTS_AT_EXIT,
    }
    image = derive(
        "USER 54321",
        "ENV PYTHONIOENCODING=ascii PYTHONSAFEPATH=1 TORCH_FORCE_WEIGHTS_ONLY_LOAD=1",
        files=files,
        stack="reference",
    )
    warned = dict.fromkeys(("caches", "text", "resume", "own-modules"), "warning")
    checks = only("torchrun", "optimizer", "numpy", "kernel-cache", "teardown", *warned)
    _, results, printed = gated(image, ROOMY, *checks)
    failed = dict.fromkeys(("torchrun", "kernel-cache", "teardown"), "failed")
    assert findings(results) == {**failed, **warned}, printed
    assert [one["id"] for one in results["gate"]["exercised"]] == ["optimizer", "numpy"]


@pytest.mark.slow
def test_compare_says_what_changed(derive):
    old = derive(files=package("timm"))
    new = derive(
        "ENV A=1 UCX_TLS=all",
        "USER nobody",
        entrypoint("/entry"),
        files={
            **package("aaa"),
            **package("timm", version="2.0"),
            "/entry": '#!/bin/sh\nexec "$@"',
        },
    )
    Path("profile.toml").write_text(ROOMY)
    done = cli("compare", old, new, "--profile", "profile.toml", "--json", "out.json")
    found = json.loads(Path("out.json").read_text())
    names = {key: [one["name"] for one in found[key]] for key in ("start", "packages", "env")}
    assert (done.returncode, names) == (
        0,
        {
            "start": ["entrypoint", "user"],
            "packages": ["timm", "aaa"],
            "env": ["HOME", "UCX_TLS", "A"],
        },
    ), done.stdout
    assert re.search(r"mpi all-reduce: [\d.]+ times, ± ", done.stdout)
    assert re.search(r"mpi memory: [\d.]+ times, ± ", done.stdout)


@pytest.mark.slow
def test_pytest_says_what_the_command_says(runc, bare, pytester):
    Path("profile.toml").write_text(ROOMY)
    options = ["--profile", "profile.toml", "--require", "absent"]
    done = cli("gate", f"stack:{BARE}", *options, "--json", "command.json")
    options += [f"--target=stack:{BARE}", "--json=pytest.json", "--rootdir=.", "-c=/dev/null"]
    by_pytest = pytester.runpytest_subprocess(ROOT / "scenarios", *options, "-n", "2")
    assert (done.returncode, by_pytest.ret, by_pytest.parseoutcomes()["failed"]) == (1, 1, 1)
    one, other = (json.loads(Path(name).read_text()) for name in ("command.json", "pytest.json"))
    assert findings(one) == findings(other) == {"import-absent": "failed", "mpirun": "warning"}
    headline = done.stdout.partition("\n")[0].removeprefix("[fail] ")
    for words in (headline, "absent is required", "MPI forced onto UCX"):
        assert words in by_pytest.stdout.str()


@pytest.mark.slow
def test_a_script_that_the_jobs_user_cannot_reach_is_not_called_absent(derive):
    image = derive(files={"/root/train.py": ""})
    job = 'user = "1000"\ncommand = ["python3", "/root/train.py"]'
    code, results, _ = gated(image, f"{ROOMY}\n{job}", *only("job-command"))
    assert (code, "out of reach for this user" in said(results, "job-command")) == (1, True)
