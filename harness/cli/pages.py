"""What `--help` says of each command. It is data, so that showing it imports no command."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Page(NamedTuple):
    summary: str
    # What follows `ddp-harness`.
    examples: Sequence[str]
    exits: Mapping[int, str]
    more: str = ""
    # What a progress line calls its work, if that can take more than a few seconds.
    doing: str = ""


def _exits(good: str, bad: str = "", unknown: str = "this host got in the way") -> dict[int, str]:
    meanings = {0: good, 1: bad, 2: "the input is wrong", 3: unknown}
    return {code: meaning for code, meaning in meanings.items() if meaning}


_CANNOT_TELL = "cannot tell; the message says why"
_VERDICTS = _exits(
    "every scenario that ran came out as it should",
    "a job failed without its fault, a fix did not work, or on stack:reference a failure did not "
    "show as declared",
    "cannot tell, or nothing could be run",
)

ROOT = Page(
    "Reproduce PyTorch DDP and MPI failures in real containers, and prove their fixes.",
    ["triage job.log", "gate trainer:v2 --profile job.yaml", "run cma-ucx", "gate --help"],
    _exits("good", "bad: a failure was found", _CANNOT_TELL),
)

TASKS: Mapping[str, Sequence[str]] = {
    "Find out why a job failed": ("triage", "diagnose", "size"),
    "Check an image before it ships": ("gate", "profile", "compare", "bisect"),
    "Study and reproduce known failures": ("list", "show", "run", "export", "pack"),
    "Work with saved results": ("report", "merge"),
    "Set up this host": ("doctor", "stack", "clean", "completion"),
}

PAGES: Mapping[str, Page] = {
    "triage": Page(
        "Find a log's first error, and name its likeliest cause.",
        ["triage job.log", "triage logs/ --json triage.json"],
        _exits("the logs were read, whether or not a cause was found"),
        "It runs nothing, and says how to prove the fix.",
        "reading the logs",
    ),
    "diagnose": Page(
        "Run your job, and say which rank failed or hung, and where.",
        [
            "diagnose trainer:v2 --profile job.yaml --job",
            "diagnose trainer:v2 --copy train.py --command 'torchrun --nproc-per-node 2 train.py'",
        ],
        _exits("the job ran clean", "something was found", _CANNOT_TELL),
        doing="diagnosing the job",
    ),
    "size": Page(
        "Find how much /dev/shm or memory your job needs.",
        ["size shm --target trainer:v2 --copy train.py --command 'python train.py'"],
        _exits("the size was found", "the job fails whatever the size", _CANNOT_TELL),
        "It runs the job under one limit after another.",
        "searching for the size",
    ),
    "gate": Page(
        "Check that an image works under your job file's limits.",
        [
            "gate trainer:v2 --profile job.yaml",
            "gate trainer:v2 --profile job.yaml --job --steps 20",
            "gate trainer:v2 --profile job.yaml --baseline baseline.json --accept",
        ],
        _exits("green", "red: the image or the job is at fault", _CANNOT_TELL),
        "It checks how the image starts, and runs small training jobs in it. With --job or "
        "--command it runs yours too.",
        "checking the image",
    ),
    "profile": Page(
        "Show the limits and variables that a job file sets.",
        ["profile job.yaml", "profile compose.yaml --select trainer --json -"],
        _exits("the file was read"),
        "This is what other commands take from --profile FILE.",
    ),
    "compare": Page(
        "Show what an upgrade changes, between two images or results.",
        ["compare trainer:v1 trainer:v2 --profile job.yaml", "compare old.json new.json"],
        _exits("NEW is no worse", "NEW is worse", _CANNOT_TELL),
        doing="comparing the two",
    ),
    "bisect": Page(
        "Find the package release at which a failure comes or goes.",
        ["bisect cma-ucx --package ucx --from 1.12 --to 1.18"],
        _exits("the release was found", unknown="it was not found"),
        "It downloads each release that it tries from conda-forge.",
        "searching for the release",
    ),
    "list": Page(
        "List the known failures, which are called scenarios.",
        ["list", "list --symptom hang --layer network"],
        _exits("they were listed, even if none matches"),
        "Beside each are its fidelity (exact or stand-in), its trigger and the GPUs it needs.",
    ),
    "show": Page(
        "Explain a known failure, with fixes in your platform's syntax.",
        ["show cma-ucx", "show cma-ucx --for kubernetes"],
        _exits("it was shown"),
    ),
    "run": Page(
        "Reproduce known failures in containers, and prove their fixes.",
        [
            "run cma-ucx",
            "run cma-ucx --target trainer:v2 --cap-add SYS_PTRACE",
            "run --shard 1/4 --json shard-1.json",
        ],
        _VERDICTS,
        "A scenario's job runs as a control, then with the fault, then with each fix and myth.",
        "running the scenarios",
    ),
    "export": Page(
        "Write a reproducer for a bug report, which needs only Docker.",
        ["export cma-ucx reproducer/ --target trainer:v2"],
        _exits("it was written"),
        doing="making the reproducer",
    ),
    "pack": Page(
        "Pack the GPU scenarios for a host with torch and no network.",
        ["pack --to pack.tar.gz"],
        _exits("it was written"),
        doing="packing",
    ),
    "report": Page(
        "Show saved results side by side, or as HTML, Markdown or JUnit.",
        ["report old.json new.json --html report.html"],
        _exits("they were shown, whatever they say", unknown="one of them is incomplete"),
    ),
    "merge": Page(
        "Join the parts of a `run --shard` into one verdict.",
        ["merge shard-1.json shard-2.json --junit junit.xml"],
        _VERDICTS,
    ),
    "doctor": Page(
        "Show which limits this host can impose, and how to get the rest.",
        ["doctor", "doctor --runtime kubernetes"],
        _exits("a runtime can be used", unknown="none can"),
        doing="asking the runtimes",
    ),
    "stack": Page(
        "Manage stacks: pinned sets of torch and MPI packages to test on.",
        ["stack list", "stack build reference"],
        _exits("done"),
    ),
    "stack list": Page("List the stacks and their versions.", ["stack list"], _exits("done")),
    "stack build": Page(
        "Build a stack and runc now, so that later runs need no network.",
        ["stack build reference", "stack build reference --from packages/"],
        _exits("it is built, and stays in the cache"),
        doing="building the stack",
    ),
    "stack fetch": Page(
        "Download a stack and runc, to carry to a host with no network.",
        ["stack fetch reference --to packages/"],
        _exits("they were downloaded"),
        doing="downloading the packages",
    ),
    "stack lock": Page(
        "Choose a stack's package versions again, and rewrite its lock file.",
        ["stack lock latest"],
        _exits("the file was written"),
        doing="choosing versions from conda-forge",
    ),
    "stack image": Page(
        "Import a stack into Docker as an image.",
        ["stack image reference --tag reference:1"],
        _exits("it was imported"),
        doing="making the image",
    ),
    "clean": Page(
        "Remove the containers and files that killed runs left.",
        ["clean", "clean --records --stacks"],
        _exits("they were removed", unknown="some are in use, or cannot be removed"),
        "What a live run uses stays.",
        "cleaning up",
    ),
    "completion": Page(
        "Print a shell's script for completion with the Tab key.",
        ["completion bash"],
        _exits("it was printed"),
        "It completes commands, scenarios and targets. Have your shell source it as it starts.",
    ),
}
