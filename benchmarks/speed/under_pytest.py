"""The three runs as plain pytest with docker-py. It is run from a copy, beside cases.json."""

import json
import re
from pathlib import Path

import docker
import pytest

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


@pytest.fixture(scope="session")
def client() -> docker.DockerClient:
    return docker.from_env()


@pytest.mark.parametrize("name", CASES)
def test_case(client: docker.DockerClient, name: str) -> None:
    case = CASES[name]
    container = client.containers.run(detach=True, **case["docker_py"])
    try:
        exit_code = container.wait(timeout=case["deadline"])["StatusCode"]
        log = container.logs().decode()
    finally:
        container.remove(force=True)
    assert exit_code == 0, log
    assert bool(re.search(case["pattern"], log)) == case["shows_symptom"], log
    assert len(re.findall(r'"result": (.*?), "expected": \1,', log)) == case["ranks"], log
