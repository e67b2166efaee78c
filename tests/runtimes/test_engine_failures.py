"""An engine that dies or hangs is the host's fault, said in good time, and never the target's."""

import re
import tempfile
import time
import uuid
from contextlib import closing

import pytest

from harness.core.errors import HostError
from harness.core.limits import Limits
from harness.core.record import NodeRecord, Record
from harness.core.spec import NodeSpec
from harness.diagnosis.outcome import Outcome
from harness.host.progress import to_stderr
from harness.host.timeouts import timeout_scale
from harness.results.document import RunEntry
from harness.runner.runner import Unprobeable
from harness.runtimes import owner, protocol, reaper
from harness.runtimes.docker import removal
from harness.runtimes.docker.engine import connect
from harness.runtimes.docker.images import REPOSITORY, ensure_imported, image_id
from harness.runtimes.docker.runtime import Docker
from harness.runtimes.filesystem import Tree
from harness.targets.stack import Stack
from relay import relayed
from support import BARE, declare, judged, run_alone, verdicts, wait_until

pytestmark = pytest.mark.usefixtures("under_a_cap")

# What passes the relay at each step, and how the error names that step.
STEPS = {
    "create": (r"POST \S+/containers/create", "creating a container"),
    "attach": (r"POST \S+/attach", "attaching to a container"),
    "start": (r"POST \S+/start", "starting a container"),
    "run": (r'"last_deadline"', "running a container"),
    "remove": (r"DELETE \S+/containers/", "removing a container"),
}


@pytest.fixture
def relay(docker):
    # A socket's path is too short for tmp_path.
    with tempfile.TemporaryDirectory() as folder, relayed(f"{folder}/socket") as relay:
        yield relay


@pytest.fixture
def client(relay):
    with closing(connect({"DOCKER_HOST": relay.host})) as client:
        yield client


@pytest.fixture(scope="module")
def image(docker):
    return docker.prepare(Stack(BARE, to_stderr).filesystem())


@pytest.fixture
def folder(monkeypatch, tmp_path, image):
    """Stands for the folder of a process that has died, once the test is done with it."""
    folder = tmp_path / uuid.uuid4().hex[:12]
    folder.mkdir()
    monkeypatch.setattr(owner, "own_folder", lambda: folder)
    monkeypatch.setattr(removal, "_IN_TRANSIT_SECONDS", 0.2)
    return folder


def impatient_at(patch, client, pattern, relay, seconds=0.5):
    """Only from the request that is to fail, since a loaded machine may be slow until then."""
    request, scale = client.request, timeout_scale()

    def watched(method, url, **options):
        doomed = relay.has_failed or re.search(pattern, f"{method} {url}")
        patch.setattr(protocol, "timeout_scale", lambda: seconds / 60 if doomed else scale)
        return request(method, url, **options)

    patch.setattr(client, "request", watched)


def spec():
    limits = Limits(shm=1 << 20, memory=256 << 20, pids=64)
    fields = {"target": BARE, "runtime": "docker", "python": "python3", "limits": limits}
    return NodeSpec(**fields, command=("python3", "-c", "print('done')"), deadline=600)


def containers_of(engine, folder):
    return engine.containers(all=True, filters={"name": folder.name})


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("how", ["dies", "hangs"])
def test_a_failure_at_any_step_is_named_and_leaves_nothing(
    relay, client, image, folder, engine, monkeypatch, how, step
):
    runtime = Docker(client, to_stderr)
    pattern, doing = STEPS[step]
    relay.fail(how, pattern)
    started = time.monotonic()
    with monkeypatch.context() as patch:
        if how == "hangs":
            impatient_at(patch, client, pattern, relay)
        with pytest.raises(HostError, match=f"the Docker engine failed while {doing}") as caught:
            run_alone(runtime, image, spec())
    assert ("did not answer in time" in caught.value.cause) == (how == "hangs")
    assert time.monotonic() - started < 20 * timeout_scale()

    relay.recover()
    assert run_alone(runtime, image, spec()).log == "done\n"
    reaper.sweep(folder)
    assert containers_of(engine, folder) == []


@pytest.mark.parametrize("how", ["dies", "hangs"])
def test_an_import_that_fails_is_named_and_the_next_works(
    relay, client, engine, folder, monkeypatch, how
):
    tree = Tree(label=f"test-{folder.name}", folders={}, links={}, env={})
    pattern = r"POST \S+/images/create"
    relay.fail(how, pattern)
    with monkeypatch.context() as patch:
        if how == "hangs":
            impatient_at(patch, client, pattern, relay, seconds=0.1)
        with pytest.raises(HostError, match="the Docker engine failed while importing"):
            ensure_imported(client, tree, to_stderr)
    relay.recover()
    if how == "hangs":  # the request was only held up
        wait_until(lambda: image_id(engine, f"{REPOSITORY}:{tree.label}"))
    engine.remove_image(ensure_imported(client, tree, to_stderr))


def test_a_cut_before_the_first_output_is_not_a_python_that_does_not_work(relay, image):
    declare()
    arguments = ("mine", "--target", f"stack:{BARE}", "--runtime", "docker")
    relay.fail("blinks", STEPS["run"][0])
    code, results, printed = judged(*arguments, env={"DOCKER_HOST": relay.host})
    assert (code, verdicts(results)) == (3, {"mine": "inconclusive"})
    assert "the Docker engine failed while running a container" in printed


def test_a_container_that_is_created_after_its_owner_gave_up_goes_too(
    relay, client, image, folder, engine, monkeypatch
):
    runtime = Docker(client, to_stderr)
    relay.fail("dawdles", STEPS["create"][0])
    with monkeypatch.context() as patch:
        impatient_at(patch, client, STEPS["create"][0], relay, seconds=0.1)
        with pytest.raises(HostError, match="creating a container"):
            run_alone(runtime, image, spec())
    monkeypatch.setattr(removal, "_IN_TRANSIT_SECONDS", 30)
    assert reaper.sweep(folder) == 1
    assert containers_of(engine, folder) == []


def test_a_context_that_does_not_exist_is_not_the_default_engine():
    with pytest.raises(HostError, match="there is no Docker context misspelt"):
        connect({"DOCKER_CONTEXT": "misspelt"})


def test_only_expired_containers_with_our_names_are_anyones_to_remove(engine, image, request):
    tag = uuid.uuid4().hex[:12]

    def create(name, expires):
        labels = {removal.OWNER_LABEL: tag, removal.EXPIRES_LABEL: expires}
        engine.create_container(image.id, name=name, labels=labels)
        request.addfinalizer(lambda: removal.remove(engine, name))
        return f"/{name}"

    create(f"ddp-harness-{tag}-1", "0")
    spared = {
        create(f"ddp-harness-{tag}-2", str(int(time.time()))),
        create(f"ddp-harness-{tag}-3", "soon"),
        create(f"from-a-committed-image-{tag}", "0"),
    }
    removal.remove_expired(engine)
    left = engine.containers(all=True, filters={"name": tag})
    assert {container["Names"][0] for container in left} == spared


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ({"timed_out": True}, "inconclusive"),
        ({"timed_out": True, "log": "Fatal Python error"}, "broken"),
        ({"lost": "the container ended"}, "broken"),
    ],
)
def test_a_probe_that_stays_silent_until_its_deadline_blames_no_image(ending, verdict):
    run = RunEntry(case="control", outcome=Outcome.INVALID, exit_code=None, seconds=0, log="")
    failure = Unprobeable(run, Record((NodeRecord(spec=spec(), **ending),)))
    assert failure.decision.verdict == verdict
