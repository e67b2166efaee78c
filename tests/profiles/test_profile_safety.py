"""What a profile never grants, never shows and never guesses, and input that is not one."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from profiles import (
    GIB,
    OVERRIDES,
    RUNTIME,
    SAMPLES,
    TRAIN_JOB,
    azure,
    check,
    definition,
    flow,
    pod,
    pod_with_shm,
    read,
    requires,
    run,
    sbatch,
    service,
    tao,
)

from harness.core.errors import InputError
from harness.core.limits import DEFAULT_CAPABILITIES
from harness.inside.kernel import SYSCALLS
from harness.inside.secrecy import is_secret
from harness.profiles import read_profile, write_change
from harness.profiles.profile import Change, Inexpressible
from support import capped

# In pieces, so that no scanner takes this file for a leak.
TOKEN = "hf_" + "aB3dE6" * 6


@pytest.mark.parametrize(
    "text",
    [
        run("--privileged"),
        service("privileged: true"),
        pod("securityContext: {privileged: true, seccompProfile: {type: RuntimeDefault}}"),
        definition(privileged=True),
        flow("batch(privileged=True)"),
        azure("docker_args: --privileged "),
        tao(privileged=True),
    ],
    ids=range(7),
)
def test_privileged_mode_only_lifts_the_filter(text):
    check(text, {"seccomp": "unconfined", "cap_add": (), "dropped": "privileged mode is never"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (run("--net=host"), {"dropped": "host's network"}),
        (service("network_mode: host"), {"dropped": "host's network"}),
        (pod(spec="hostNetwork: true"), {"dropped": "host's network"}),
        (tao(network="host"), {"dropped": "host's network"}),
        (run("-v /srv:/a:ro -v /srv:/b"), {"volumes": ("/b",), "dropped": "/a is not made"}),
        (run("--device /dev/infiniband"), {"dropped": "device /dev/infiniband"}),
        (run("--cap-add SYS_ADMIN"), {"cap_add": (), "dropped": "SYS_ADMIN is never granted"}),
        (run("--cap-add ALL"), {"cap_add": ("IPC_LOCK", "SYS_NICE", "SYS_PTRACE", "SYS_RESOURCE")}),
        (run("--cap-drop all"), {"cap_drop": tuple(sorted(DEFAULT_CAPABILITIES))}),
        (run("--cap-drop MKNOD --cap-drop KILL"), {"cap_drop": ("KILL",)}),
        (run("--ulimit rttime=9"), {"ulimits": {}, "dropped": "rttime"}),
        (run("-e HOME"), {"env": {}, "dropped": "variable HOME"}),
        (service("environment: [HOME]"), {"env": {}, "dropped": "variable HOME"}),
        (service("environment: {HOME: }"), {"env": {}, "dropped": "variable HOME"}),
        (run("--env-file absent.env"), {"dropped": "absent.env"}),
        (run("--group-add video"), {"dropped": "--group-add adds"}),
        (service("group_add: [video]"), {"dropped": "`group_add` adds"}),
        (pod(spec="securityContext: {supplementalGroups: [4]}"), {"dropped": "supplementalGroups"}),
    ],
    ids=range(18),
)
def test_what_is_never_granted(text, expected):
    check(text, expected)


def test_what_looks_like_a_secret():
    secret_names = "HF_TOKEN WANDB_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD apiKey DB_PASS NGC_KEY"
    settings = "TOKENIZERS_PARALLELISM MAX_TOKENS NCCL_IB_PKEY EOS_TOKEN HF_TOKEN_PATH KEYBOARD PWD"
    secret_values = [
        TOKEN,
        "postgres://me:horse@db/x",
        "https://store/x?sv=1&sig=horse",
        "AKIA" + "A1" * 8,
        "Server=db;Password=horse",
        '{"api_key": "horse"}',
        "-----BEGIN RSA PRIVATE" + " KEY-----",
    ]
    values = ["^vader", "tcp://head:29500", "0a1b2c3d" * 5, "max_split_size_mb:128", "Qwen/Qwen2.5"]
    assert [name for name in secret_names.split() if not is_secret(name, "horse")] == []
    assert [name for name in settings.split() if is_secret(name, "horse")] == []
    assert [value for value in secret_values if not is_secret("A", value)] == []
    assert [value for value in values if is_secret("A", value)] == []


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=horse\n" + run("-e URL=db/$DB_PASSWORD -m $DB_PASSWORD"),
        run("-e API_KEY=long-horse -e COPY=x-long-horse"),
        run("-e 'OPTS=--db-password long-horse' -e COPY=long-horse"),
        "import sagemaker\nDB_PASSWORD = 'horse'\nPyTorch(environment={'U': DB_PASSWORD})",
        "apiVersion: argoproj.io/v1\nkind: Workflow\nspec:\n"
        "  arguments: {parameters: [{name: db-password, value: horse}]}\n"
        "  templates: [{container: {args: ['{{workflow.parameters.db-password}}']}}]",
        run("--env-file .env"),
        run(f"--name {TOKEN} -e {TOKEN} -u {TOKEN} -v /a:/{TOKEN} --cap-add {TOKEN}"),
        run(f"--shm-size {TOKEN}"),
        run("-m -eDB_PASSWORD=horse"),
        service("environment: {URL: 'db/${DB_PASSWORD}', B: '${X_TOKEN:-horse}'}"),
        service("environment: {PASSWORD: horse: x}"),
        service("environment: {PASSWORD: *horse}"),
        service("environment: {PASSWORD: horse, PASSWORD: horse}"),
        service("environment: PASSWORD=horse"),
        pod("env: [{name: PASSWORD, value: horse}, {name: B, value: $(PASSWORD)}]"),
        '{"Envs": [{"variable": "PASSWORD", "value": horse}]}',
        "[env]\nPASSWORD = horse",
        flow("environment(vars={'PASSWORD': 'horse)"),
    ],
    ids=range(18),
)
def test_a_secret_appears_nowhere(text):
    Path(".env").write_text("DB_PASSWORD=horse\n")
    try:
        said = repr(read(text))
    except InputError as error:
        said = str(error)
    assert "horse" not in said
    assert TOKEN.lower() not in said.lower()


@pytest.mark.parametrize(
    "text",
    [
        run("-m $UNSET_LIMIT"),
        run("--shm-size $(free -b)"),
        run("--ulimit nofile=$1"),
        run("--security-opt seccomp=absent.json"),
        service("mem_limit: '${UNSET_LIMIT}'"),
        service("shm_size: '${UNSET_LIMIT:?say}'"),
        pod("resources: {limits: {memory: {{ .Values.memory }} }}"),
        pod_with_shm("emptyDir: {medium: Memory, sizeLimit: '${SHM}'}"),
        definition(resourceRequirements=requires(MEMORY="${memory}")),
        flow("batch(memory=needed())"),
        flow("resources(memory=9000)", "batch(**imported)"),
        azure("shm_size: '${{inputs.shm}}'"),
        azure("docker_args: '-m ${{ inputs.memory }}'"),
        sbatch("--mem=$MEMORY"),
        sbatch("--mem-per-gpu=1G"),
        sbatch("--mem-per-cpu=1G --exclusive"),
    ],
    ids=range(16),
)
def test_a_limit_that_cannot_be_known_is_never_passed_over(text):
    assert read(text).unknown


def test_a_limit_that_is_known_is_not_reported():
    assert [note for text in SAMPLES.values() for note in read(text).unknown] == []


CMA = ["process_vm_readv", "process_vm_writev", "ptrace"]
ALLOW = {"action": "SCMP_ACT_ALLOW"}
OLD_DOCKER = {
    "defaultAction": "SCMP_ACT_ERRNO",
    "syscalls": [
        {**ALLOW, "names": [name for name in SYSCALLS if name not in (*CMA, "clone3")]},
        {**ALLOW, "names": CMA, "includes": {"caps": ["CAP_SYS_PTRACE"]}},
    ],
}
DENY_LIST = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [
        {"action": "SCMP_ACT_ERRNO", "name": "ptrace"},
        {"action": "SCMP_ACT_ERRNO", "names": ["clone3"], "errnoRet": 38},
        {"action": "SCMP_ACT_ERRNO", "names": ["shmget"], "excludes": {"caps": ["CAP_IPC_LOCK"]}},
    ],
}


@pytest.mark.parametrize(
    ("rules", "options", "denied", "opens"),
    [
        (OLD_DOCKER, "", ("clone3", *CMA), True),
        (OLD_DOCKER, "--cap-add SYS_PTRACE", ("clone3",), True),
        (DENY_LIST, "", ("ptrace", "shmget"), False),
        (DENY_LIST, "--cap-add IPC_LOCK", ("ptrace",), False),
    ],
    ids=range(4),
)
def test_a_custom_filter_is_evaluated(rules, options, denied, opens):
    Path("filter.json").write_text(json.dumps(rules))
    expected = {"deny_syscalls": denied, "ptrace_opens_filter": opens, "dropped": "imposed only"}
    check(run(f"{options} --security-opt seccomp=$PWD/filter.json"), expected)


def aliases(levels, body):
    lines = (f"a{n + 1}: &a{n + 1} {body.replace('*', f'*a{n}')}\n" for n in range(levels))
    return "a0: &a0 [x]\n" + "".join(lines)


ABSURD = {
    "empty": ("# nothing\n", "empty"),
    "prose": ("Dear reader, this is no job.", "not a kind of file"),
    "fenced": ("```sh\n" + run("") + "```", "Markdown fence"),
    "binary": ("\x7fELF\0\0", "not UTF-8"),
    "large": ("#" * (1 << 21), "larger than 1 MiB"),
    "alias-bomb": (aliases(9, "[*, *, *, *, *, *, *, *, *]"), "aliases included"),
    "long-alias": (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "aliases included"),
    "own-alias": ("services: &a {x: *a}", "aliases included"),
    "deep-aliases": (aliases(60, "[*]"), "levels deep"),
    "deep-yaml": ("a: " + "[" * 900, "levels deep"),
    "deep-json": ('{"a":' * 100_000, "levels deep"),
    "deep-toml": ("a = " + "[" * 5000, "levels deep"),
    "deep-shell": (run("$(" * 5000), "levels deep"),
    "own-eval": ("A='eval $A'\neval $A\n" + run(""), "levels deep"),
    "doubling": ("A=xx\n" + "A=$A$A\n" * 40 + run(""), "without bound"),
    "doubling-calls": (
        "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(40)) + "f40\n" + run(""),
        "without bound",
    ),
    "own-shell": ("export A='" + 'sh -c "$A";' * 9 + '\'\nsrun sh -c "$A"', "without bound"),
    "long-script": (run("-i " * 100_000), "256 KiB"),
    "long-word": (azure("docker_args: " + "A" * 900_000 + " "), "longer than 20000"),
    "dotted-toml": ("a" + ".a" * 20_000 + " = 1", "levels deep"),
    "crowd": (run("") * 201, "more than 200"),
}


@pytest.mark.parametrize("name", ABSURD)
@capped(seconds=10, memory=100 << 20)
def test_absurd_input_is_refused(name):
    check(*ABSURD[name])


@pytest.mark.parametrize(("name", "cause"), [(".", "not a regular file"), ("x", "does not exist")])
def test_what_is_not_a_file(name, cause):
    with pytest.raises(InputError, match=cause):
        read_profile(Path(name))


SEEDS = [*sorted(SAMPLES.values()), TRAIN_JOB + OVERRIDES["2.2"] + RUNTIME]
ODD = st.sampled_from(
    [
        *("", "null", "None", "[]", "{}", "[[]]", '{"a": 1}', '["x"]', "-1", "0", "1e99", "1e999"),
        *("9" * 5000, "nan", "true", '"\\u0000"', '"\\ud800"', "$X", "${", "$(", "{{x}}", "'", '"'),
        *("*a", "&a", "!reset", "\n", "=", ":", ",", "\\", "--", "-", "٣", "²", "é", "\x1f", "/"),
    ]
)
EVERYTHING = [
    Change(shm=GIB, env={"A": "1", "NCCL_DEBUG": None}),
    Change(memory=GIB, user="0", writable_tmp=True, writable_root=True),
    Change(cpus=2),
    Change(cap_add=("SYS_PTRACE",), default_filter=True),
    Change(ulimits={"nofile": (9, 9)}),
]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 999), ODD), min_size=1, max_size=2)
)
def test_a_damaged_file_is_read_or_refused(text, damage):
    for where, odd in damage:
        tokens = list(re.finditer(r'"[^"\n]*"|[\w./-]+|\[[^][]*\]|\{[^{}]*\}', text))
        token = tokens[where % len(tokens)]
        text = text[: token.start()] + odd + text[token.end() :]
    with suppress(InputError):
        profile = read(text)
        assert profile.shm == "host" or profile.shm > 0
        assert "\\x00" not in repr(profile)
        for change in EVERYTHING:
            with suppress(Inexpressible):
                write_change(profile, change)
