"""What is taken for a secret, and what is not."""

import json
import shlex

import pytest

from harness.core.words import published
from harness.inside.secrecy import (
    WITHHELD,
    is_secret,
    secrets_in,
    withheld,
    without_known,
    without_printed,
)
from support import capped

# In pieces, so that no scanner takes this file for a leak.
TOKEN = "glpat-" + "x1y2" * 5
SECRET_NAMES = """
SSHPASS PGPASS MYSQL_PWD DBPWD ROOTPW WANDBKEY NGC_CLI_API_KEY HF_TOKEN_WRITE sslKeyPassword
WIFI_PSK
"""
SETTINGS = """
TOKENIZERS_PARALLELISM MAX_TOKENS NCCL_IB_PKEY NCCL_DEBUG BYPASS GIT_ASKPASS PASS_THROUGH OLDPWD
KEY_DIM NUM_KEY_VALUE_HEADS TOKEN_DROPOUT SSH_AUTH_SOCK PROMPT_KEY MONKEY SSL_KEY_FILE
"""
HOLDERS = [
    *("ann:{}@squid:8080", "ann:{}@10.1.2.3", "CORP\\ann:{}@squid.corp", "redis://:{}@cache/0"),
    *("-v --smtp-password {} -q", "--comet-key={}", "--hf_token '{}'", "--key {}", "-token {}"),
    *("a=1 store.secret={}", "DB_PASS={} go", "Uid=ann;Pwd={};", '{{"SSHPASS":"{}"}}'),
    *("Authorization: Bearer {}", "-H 'authorization: token {}'", "X-Api-Key: {}"),
    *("sshpass -p {} ssh a", "curl -sS -u ann:{} a", "docker login -u ann -p {} a", "mysql -p{}"),
    *("wandb login --relogin {}", "aws configure set aws_secret_access_key {}", "${{A_TOKEN:-{}}}"),
    *("- name: SSHPASS\n  value: {}", '{{"name": "API_KEY", "value": "{}"}}', 'SSHPASS = "{}"'),
    *('["--password", "{}"]', "- --password\n- {}", "go --password \\\n  {}", "  PGPASS: {}"),
]
ORDINARY = [
    *("--tokenizer gpt2", "--max-tokens 5", "--key-file id.pem", "--key-dim 64", "--pad-token a"),
    *("--use-auth-token --fast", "--chosen-key chosen", "data.prompt_key=question", "key=loss"),
    *("--token $HF_TOKEN", '--password "${PASS}"', "--password-stdin reg", "--pwd /work"),
    *("trainer:1@sha256:" + "ab" * 32, "docker://a:5000/b:1@sha256:" + "ab" * 32, "eval:recall@10"),
    *("azureml:torch@latest", "git@host:team/code@main", "mailto:ann@a.invalid", "node0:2,node1:2"),
    *("/opt/auth:/usr/bin", "https://a.invalid:8443/b@main", "KeyError: 'loss'", "--first-token 3"),
    *("mlx5_0:1,mlx5_1:1", "expandable_segments:True", "mkdir -p out", "- key: nvidia.com/gpu"),
]


def test_names():
    assert [name for name in SECRET_NAMES.split() if not is_secret(name, "otter")] == []
    assert [name for name in SETTINGS.split() if is_secret(name, "otter")] == []


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_secret_part_of_a_text_is_found_and_only_that(holder):
    assert is_secret("OPTIONS", holder.format("otter"))
    assert set(secrets_in(holder.format("otter"))) == {"otter"}
    assert withheld(holder.format("otter")) == holder.format(WITHHELD)


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_value_is_none(text):
    assert not is_secret("OPTIONS", text)
    assert published(shlex.split(text)) == tuple(shlex.split(text))


@pytest.mark.parametrize(
    "line",
    [
        *("sshpass -p 'an otter' ssh", "curl -u ann:otter a", "go --db-password 'otter\"s'"),
        *("go -H 'Authorization: Basic otter'", "go ann:ot@otter@host", "go ann:a/otter@host:1"),
    ],
)
def test_one_word_of_a_command_is_withheld(line):
    words = published(shlex.split(line))
    assert (words.count("?"), "otter" in "".join(words)) == (1, False)


def test_a_known_secret_is_found_however_it_was_quoted():
    secret, key = "it's\\\"$é-otter", "first-line\nsecond-line"
    printed = [secret, repr(secret), json.dumps(secret), "+ A='it'\\''s\\\"$é-otter'"]
    assert "otter" not in without_known("\n".join(printed), [secret])
    assert without_known("a second-line; exit 1", [key, "1"]) == f"a {WITHHELD}; exit 1"


def test_a_log_loses_what_a_shell_prints_of_secrets_and_keeps_its_errors():
    secret = ["SSHPASS=an otter", "++ go --token otter", 'declare -x A="ann:otter@db"', TOKEN]
    kept = [
        *("KeyError: 'HF_TOKEN'", "sh: 1: HF_TOKEN: parameter not set", "MAX_TOKENS=5", "PWD=/app"),
        *("argument --token is required", "_ZN3c104impl8GPUTrace13gpuTraceStateEv2ii7AbC99"),
    ]
    log = without_printed("\n".join([*secret, *kept]))
    assert (log.count(WITHHELD), log.splitlines()[len(secret) :]) == (len(secret), kept)
    assert "otter" not in log


@pytest.mark.parametrize("piece", ["token=", "a:b", "://a:b@", "curl ", "--key ", " ", "name: a "])
@capped(seconds=10)
def test_a_long_text_takes_no_time_by_its_square(piece):
    without_printed("+ " + piece * (200_000 // len(piece)))
