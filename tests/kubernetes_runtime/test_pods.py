"""Runs on the real cluster, as a user who has only the documented Role."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Crash
from harness.core.errors import CannotStart, HostError, NoSuchCommand, Unsupported
from harness.core.limits import NOBODY, Limits
from harness.core.mounts import Mount
from harness.core.sizes import MIB
from harness.diagnosis.outcome import Outcome, assess
from on_kubernetes import (
    Namespace,
    documented_role,
    kubectl,
    manifest,
    namespace,
    node,
    pair,
    pods,
    running_pod,
)
from registries import pushed
from support import BARE, wait_until

pytestmark = [pytest.mark.kubernetes, pytest.mark.registry, pytest.mark.container]

ACCOUNTS = {"/etc/passwd": "root:x:0:0::/root:/bin/sh\ntrainer:x:1234:77::/tmp:/bin/sh\n"}


def test_a_pod_has_its_limits_and_nothing_of_the_clusters():
    limits = Limits(memory=128 * MIB, cpus=1.5, shm=8 * MIB, read_only=True, groups=(9,))
    code = """
        open("/data/file", "w").close()
        print(os.path.exists("/var/run/secrets"), os.environ["TOKEN"][::-1])
        os.write(2, b"a\\xff" * 300000)
    """
    spec = node(code, limits, mounts=(Mount("/data"),), private_env={"TOKEN": "$(HOME)"})
    with pods() as run:
        record = run(spec).lead
        assert run.runtime.stand_in_user(run.image) == NOBODY
        assert "65534 stands in for root" in run.runtime.alterations(run.image)[1]
    assert (record.exit_code, record.log) == (0, "False )EMOH($\n" + "a\ufffd" * 300000)
    seen = record.readback
    assert (seen["memory"], seen["cpus"], seen["shm"]) == (128 * MIB, 1.5, 8 * MIB)
    assert (seen["user"], seen["groups"], seen["capabilities"]) == ([*NOBODY], [9], [])


def test_an_oom_kill_that_takes_the_supervisor_is_judged_by_the_pods_status():
    # A score that has never been lowered with privilege may be lowered again by anyone.
    code = """
        open("/proc/1/oom_score_adj", "w").write("1000")
        own = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        for score in range(1000):
            try:
                os.write(own, b"%d" % score)
                break
            except PermissionError:
                pass
        os.execv("/bin/sh", ["sh", "-c", "while :; do printf %99999s; done >/dev/shm/full"])
    """
    with pods() as run:
        record = run(node(code, Limits(memory=64 * MIB, shm=64 * MIB)))
    assert "OOMKilled" in record.log
    assert (record.lead.exit_code, record.lead.oom_kills, record.lead.lost) == (-9, 1, None)
    assert assess(record, Crash(evidence="oom-kill")).outcome == Outcome.SYMPTOM


def evict(where, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{where.name}/pods/{name}/eviction"
    kubectl("create", f"--raw={path}", "--filename=-", given=json.dumps(eviction))


def delete(where, name):
    where.kubectl("delete", "pod", name, "--wait=false")


@pytest.mark.parametrize(
    ("strike", "says"),
    [
        (evict, "EvictionByEvictionAPI"),
        pytest.param(delete, "was deleted", marks=pytest.mark.slow),
    ],
)
def test_a_pod_that_is_taken_away_is_the_clusters_doing(strike, says):
    spec = node("print('begun'); time.sleep(600)", private_env={"TOKEN": "hunter2"})
    marks = {"labels": {"team": "a"}, "annotations": {"cost": "b"}}
    with pods(**marks) as run, ThreadPoolExecutor() as pool:
        running = pool.submit(run, spec)
        pod = running_pod(namespace())
        labels, annotations = (pod["metadata"][kind] for kind in marks)
        assert (labels["team"], labels["sidecar.istio.io/inject"]) == ("a", "false")
        assert (annotations["cost"], annotations["linkerd.io/inject"]) == ("b", "disabled")
        assert pod["spec"]["nodeSelector"] == {"kubernetes.io/arch": run.image.architecture}
        assert "hunter2" not in json.dumps(namespace().get("pods,jobs"))
        strike(namespace(), pod["metadata"]["name"])
        with pytest.raises(HostError, match=says):
            running.result()


def test_a_pending_pod_waits_with_the_schedulers_reason(monkeypatch):
    monkeypatch.setenv("DDP_HARNESS_QUEUE_TIMEOUT", "3")
    with pods(nodeSelector={"pool": "none"}) as run, pytest.raises(HostError) as raised:
        run(node())
    assert "didn't match Pod's node affinity/selector" in raised.value.cause


def test_a_failed_pull_is_told_in_the_clusters_words():
    never_pulled = pushed(BARE, Env=["PULLED=never"])
    with pods(image=never_pulled, imagePullSecrets=None) as run, pytest.raises(HostError) as raised:
        run(node())
    assert "could not pull" in raised.value.cause
    assert "no basic auth credentials" in raised.value.cause
    assert "imagePullSecrets" in raised.value.way_out


def test_an_image_without_the_python_says_so():
    with pods() as run, pytest.raises(NoSuchCommand):
        run(node(python="python9"))


def test_what_a_pod_cannot_have_is_unsupported():
    with pods() as run:
        with pytest.raises(Unsupported, match="cannot impose pids"):
            run(node(limits=Limits(memory=128 * MIB, pids=64)))
        with pytest.raises(Unsupported, match=r"cannot mount this host's /srv.*into the image"):
            run(node(mounts=(Mount("/data", "/srv"),)))
        assert [one.limit for one in run.runtime.obstacles(Limits(gpus=1))] == ["gpus"]


def test_a_field_that_the_cluster_does_not_know_is_refused():
    with pods(tolerations=[{"kye": "gpu"}]) as run, pytest.raises(HostError, match="kye"):
        run(node())


@pytest.mark.slow
def test_two_pods_reach_each_other_by_their_full_names():
    code = """
        from harness.inside import here
        peer = "node%d" % socket.gethostname().endswith("0")
        while True:
            try:
                found = socket.gethostbyname(peer + "." + socket.getfqdn().partition(".")[2])
                break
            except OSError:
                time.sleep(0.1)
        print(here.HOSTS.index(found))
    """
    asks_dns = pushed(BARE, {"/etc/nsswitch.conf": "hosts: files dns\n"})
    with pods(image=asks_dns) as run:
        assert [one.log for one in run(*pair(code)).nodes] == ["1\n", "0\n"]


@pytest.mark.slow
def test_a_python_that_fails_before_it_is_attached_to_is_heard():
    image = pushed(BARE, {"/broken": "#!/bin/sh\necho no encodings >&2\nexit 1\n"})
    with pods(image=image) as run:
        record = run(node(python="/broken")).lead
    assert (record.log, record.readback, record.timed_out) == ("no encodings\n", None, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("user", "files", "ids"),
    [
        ("trainer", ACCOUNTS, [1234, 77]),
        ("1234", ACCOUNTS, [1234, 77]),
        ("admin", {"/etc/passwd": "admin:x:0:0::/:/bin/sh"}, [*NOBODY]),
    ],
)
def test_the_images_user_is_kept_unless_it_is_root(user, files, ids):
    with pods(image=pushed(BARE, files, User=user)) as run:
        assert run(node()).lead.readback["user"] == ids


@pytest.mark.slow
def test_a_user_that_the_image_lacks_is_the_images_fault():
    with pods(image=pushed(BARE, User="ghost")) as run, pytest.raises(CannotStart, match="ghost"):
        run(node())


@pytest.mark.slow
def test_time_in_the_queue_is_not_the_runs_and_does_not_let_the_cluster_end_it(monkeypatch):
    monkeypatch.setattr("harness.runtimes.kubernetes.submission.SPARE_SECONDS", 2)
    monkeypatch.setenv("DDP_HARNESS_TIMEOUT_SCALE", "1")
    label, told = f"pool-{namespace().name}", []

    def outlived_its_first_deadline():
        return any(job["spec"]["activeDeadlineSeconds"] > 30 for job in namespace().get("jobs"))

    with pods(progress=told.append, nodeSelector={label: "1"}) as run, ThreadPoolExecutor() as pool:
        running = pool.submit(run, node(deadline=8))
        wait_until(outlived_its_first_deadline)
        kubectl("label", "node", "cluster", f"{label}=1")
        record = running.result().lead
    assert (record.exit_code, record.timed_out) == (0, False)
    assert "Unschedulable" in told[0]


def quota(**hard):
    return manifest("ResourceQuota", "room", spec={"hard": hard})


@pytest.mark.slow
def test_runs_take_turns_in_a_quota_and_one_that_can_never_fit_is_refused():
    bounds = {"type": "Container", "min": {"cpu": "300m"}, "maxLimitRequestRatio": {"cpu": "2"}}
    where = Namespace(
        quota(**{"limits.memory": "300Mi", "limits.cpu": "2"}),
        manifest("LimitRange", "bounds", spec={"limits": [bounds]}),
    )
    together = threading.Barrier(3)

    with pods(where) as run, ThreadPoolExecutor() as pool:

        def in_turn(nodes):
            together.wait()
            return [one.exit_code for one in run(*nodes).nodes]

        endings = pool.map(in_turn, [pair(""), pair(""), [node()]])
        assert list(endings) == [[0, 0], [0, 0], [0]]
        with pytest.raises(HostError, match=r"exceeded quota: room.*limits.memory=300Mi"):
            run(*pair("", Limits(memory=200 * MIB)))


@pytest.mark.slow
@pytest.mark.parametrize("resource", ["pods/attach", "jobs", "pods"])
def test_a_right_that_is_missing_is_named(resource):
    role = documented_role()
    role["rules"] = [rule for rule in role["rules"] if resource not in rule["resources"]]
    with pods(Namespace(role=role)) as run, pytest.raises(HostError) as raised:
        run(node())
    assert f'resource "{resource}"' in raised.value.cause
    assert "docs/how-to/kubernetes.md" in raised.value.way_out


@pytest.mark.slow
def test_the_optional_rights_are_optional():
    role = documented_role()
    role["rules"].pop()
    with pods(Namespace(role=role)) as run:
        assert run(node()).lead.exit_code == 0
