"""The cluster of .ci/with-kubernetes, as its administrator and as a user who may do very little."""

import json
import os
import re
import secrets
import subprocess
import textwrap
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import pytest
import yaml

from harness import targets
from harness.core.limits import Limits
from harness.core.sizes import MIB
from harness.core.spec import NodeSpec, Spec
from harness.host.progress import to_stderr
from harness.runner.execute import execute
from harness.runtimes import open_runtime
from harness.runtimes.kubernetes import kubeconfig, placement
from registries import pushed, registry
from support import BARE, NODES_FIELDS, ROOT, wait_until

SMALL = Limits(memory=128 * MIB)
PULL_SECRETS = [{"name": "registry"}]
# The scenario of two nodes, on a network that is the cluster's and has no such name as node0.
LOST_NODE = {
    **NODES_FIELDS,
    "script": NODES_FIELDS["script"].replace('"node0"', 'os.environ["MASTER_ADDR"]'),
    "control": "Conditions()",
}


def cluster():
    """The administrator's kubeconfig. No test ever reaches a cluster that the user's own names."""
    if path := os.environ.get("DDP_HARNESS_TESTS_KUBECONFIG"):
        return Path(path)
    if "kubernetes" in os.environ.get("DDP_HARNESS_TESTS_REQUIRE", "").split(","):
        pytest.fail("Kubernetes is required here: run under .ci/with-kubernetes", pytrace=False)
    pytest.skip("there is no cluster: run under .ci/with-kubernetes")


def kubectl(*arguments, given=None, check=True):
    """As the administrator."""
    command = ["kubectl", f"--kubeconfig={cluster()}", *arguments]
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def documented_role():
    page = (ROOT / "docs/how-to/kubernetes.md").read_text()
    return yaml.safe_load(re.search(r"(?s)```yaml\n(apiVersion: rbac.*?)```", page)[1])


def manifest(kind, name, **fields):
    group = "rbac.authorization.k8s.io/v1" if "Role" in kind else "v1"
    return {"apiVersion": group, "kind": kind, "metadata": {"name": name}, **fields}


class Namespace:
    """It enforces `restricted`, and has a pull secret and a user with only the documented Role."""

    def __init__(self, *objects, role=None):
        cluster(), registry()
        self.name = f"test-{secrets.token_hex(4)}"
        itself = manifest("Namespace", self.name)
        itself["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        login = Path(os.environ["DOCKER_CONFIG"], "config.json").read_text()
        secret = {
            "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": login},
        }
        binding = {
            "roleRef": {"kind": "Role", "name": "ddp-harness"},
            "subjects": [{"kind": "ServiceAccount", "name": "user", "namespace": self.name}],
        }
        self.create(
            itself,
            manifest("ServiceAccount", "user"),
            role or documented_role(),
            manifest("RoleBinding", "user", **binding),
            manifest("Secret", "registry", **secret),
            *objects,
        )
        wait_until(self._is_ready)
        self.kubeconfig = cluster().with_name(f"{self.name}.kubeconfig")
        config = yaml.safe_load(cluster().read_text())
        token = self.kubectl("create", "token", "user", "--duration=3h").strip()
        config["users"] = [{"name": "user", "user": {"token": token}}]
        config["contexts"][0]["context"].update(user="user", namespace=self.name)
        self.kubeconfig.write_text(json.dumps(config))

    def _is_ready(self):
        found = self.get("serviceaccounts,resourcequotas")
        quotas = (one for one in found if one["kind"] == "ResourceQuota")
        has_account = any(one["metadata"]["name"] == "default" for one in found)
        return has_account and all(one["status"].get("used") for one in quotas)

    def kubectl(self, *arguments, **options):
        return kubectl(f"--namespace={self.name}", *arguments, **options)

    def create(self, *objects):
        self.kubectl("create", "--filename=-", given="".join(map(json.dumps, objects)))

    def get(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def leftovers(self):
        return self.kubectl("get", "pods,jobs,services", "--output=name").split()

    def variables(self, **pod):
        """With which the harness is that user. `pod` are fields of its setting."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            kubeconfig.CONTEXT: "",
            kubeconfig.NAMESPACE: "",
            placement.SETTING: json.dumps({"imagePullSecrets": PULL_SECRETS, **pod}),
        }

    @contextmanager
    def entered(self, **pod):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.variables(**pod).items():
                patch.setenv(name, value)
            yield self


@cache
def namespace():
    """This process's own."""
    return Namespace()


def as_a_user(**pod):
    """A block in which `open_runtime("kubernetes")` and the command use `namespace()`."""
    return namespace().entered(**pod)


def leftovers():
    return namespace().leftovers()


def node(code="", limits=SMALL, **fields):
    command = ("python3", "-uc", "import os, socket, time\n" + textwrap.dedent(code))
    fields = {"deadline": 60, "confinement": "runtime", **fields}
    return NodeSpec(target="", runtime="kubernetes", limits=limits, command=command, **fields)


def pair(code, limits=SMALL, **fields):
    return [node(code, limits, name=f"node{index}", **fields) for index in range(2)]


@contextmanager
def pods(where=None, image=None, progress=to_stderr, **pod):
    """Gives a function that runs nodes. Whatever comes of that, nothing may be left."""
    where = where or namespace()
    image = targets.resolve(image or pushed(BARE), "kubernetes", to_stderr).filesystem()
    with where.entered(**pod), closing(open_runtime("kubernetes", to_stderr)) as runtime:

        def run(*nodes):
            return execute(runtime, {"": runtime.prepare(image)}, Spec(nodes), progress=progress)

        run.runtime, run.image = runtime, image
        yield run
    assert where.leftovers() == []


def running_pod(where):
    def has_begun():
        for pod in where.get("pods"):
            # It may be one that has not started, or a probe that has gone since.
            if "begun" in where.kubectl("logs", pod["metadata"]["name"], check=False):
                return pod
        return None

    return wait_until(has_begun)
