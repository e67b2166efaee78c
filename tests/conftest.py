import uuid
from contextlib import closing

import pytest
from hypothesis import settings

from harness.host.progress import to_stderr
from harness.runtimes import NAMES
from harness.runtimes.docker.engine import connect
from harness.targets.stack import Stack
from support import BARE, NO_ENGINE, archive, capped, opened

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

IN_CONTAINERS = {"runtime", "runc", "docker", "reference", "bare"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test's fixtures put it in its tier. One that starts containers otherwise is marked."""
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "docker" in fixtures or parameters.get("runtime") == "docker":
            item.add_marker("docker")
        if fixtures & IN_CONTAINERS or item.get_closest_marker("docker"):
            item.add_marker("container")


@pytest.fixture(autouse=True)
def _with_tracebacks(monkeypatch):
    """Or a bug would pass for "cannot tell"."""
    monkeypatch.setenv("DDP_HARNESS_TRACEBACKS", "1")


@pytest.fixture(scope="session")
def queues(tmp_path_factory):
    return tmp_path_factory.mktemp("queues")


@pytest.fixture(autouse=True)
def _with_a_queue_of_its_own(queues, monkeypatch):
    """Or it would wait for the other worker's runs, some of which are endless on purpose."""
    monkeypatch.setenv("DDP_HARNESS_QUEUE_FOLDER", str(queues / uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def _only_what_its_tier_has(request, monkeypatch):
    if not request.node.get_closest_marker("docker"):
        monkeypatch.setenv("DOCKER_HOST", NO_ENGINE["DOCKER_HOST"])
    if not request.node.get_closest_marker("kubernetes"):
        monkeypatch.setenv("KUBECONFIG", "/nonexistent/kubeconfig")
    if not request.node.get_closest_marker("container"):
        monkeypatch.setenv("DDP_HARNESS_RUNC", "/nonexistent/runc")


@pytest.fixture(scope="session", params=NAMES)
def runtime(request):
    with opened(request.param) as runtime:
        yield runtime


@pytest.fixture(scope="session")
def runc():
    with opened("runc") as runtime:
        yield runtime


@pytest.fixture(scope="session")
def docker():
    with opened("docker") as runtime:
        yield runtime


@pytest.fixture(scope="session")
def engine(docker):
    with closing(connect()) as client:
        yield client


@pytest.fixture(scope="session")
def reference():
    """The reference stack, built before any test's clock starts."""
    stack = Stack("reference", to_stderr)
    stack.filesystem()
    return stack


@pytest.fixture(scope="session")
def bare():
    """The torch-free stack, likewise. Its build may have to queue behind the reference's."""
    return Stack(BARE, to_stderr).filesystem()


@pytest.fixture
def derive(engine, docker):
    tags = []

    def derive(*changes, files=None, stack=BARE, tag=None):
        """A stack's image with Dockerfile instructions applied, and files replaced."""
        tag = tag or f"ddp-harness-test:{uuid.uuid4().hex[:12]}"
        container = engine.create_container(docker.prepare(Stack(stack, to_stderr).filesystem()).id)
        try:
            engine.put_archive(container, "/", archive(files or {}))
            engine.commit(container, *tag.rsplit(":", 1), changes=list(changes))
        finally:
            engine.remove_container(container)
        tags.append(tag)
        return tag

    yield derive
    for tag in tags:
        engine.remove_image(tag)


@pytest.fixture
def under_a_cap():
    """Ask for `bare` too, or a first build would fall under the cap."""
    with capped(seconds=300, memory=2 << 30):
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
