"""One run through the harness, against the same container with no supervisor in it."""

import json
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.generated import trivial_scenarios
from benchmarks.speed.lines import Line, write_files
from benchmarks.speed.script import LABEL
from benchmarks.speed.table import Row
from benchmarks.speed.timing import Failure, Timed, medians, timed
from benchmarks.speed.workbench import Workbench
from harness.core.spec import HOSTNAME, NodeSpec, Spec
from harness.diagnosis.outcome import Outcome, assess
from harness.host.progress import to_stderr
from harness.inside import layout
from harness.runner.execute import execute
from harness.runtimes import open_runtime
from harness.runtimes.filesystem import Filesystem, Tree, write_skeleton
from harness.runtimes.protocol import Runtime
from harness.runtimes.runc import cgroups, oci
from harness.runtimes.runc.binary import find_runc
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL
from harness.targets.stack import Stack

# Two ranks, so that on two cores the supervisor has no idle one to hide on.
_BOTH_RANKS = (
    "export MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 WORLD_SIZE=2; "
    'RANK=0 python3 "$0" & RANK=1 python3 "$0" && wait $!'
)


def overhead(bench: Workbench) -> list[Row]:
    (entry,) = catalogue.select(catalogue.built_in(), ["shm-dataloader"])
    line, folder = Line(entry, CONTROL), bench.new_folder("overhead")
    write_files([line], folder)
    tree = Stack(bench.stack.removeprefix("stack:"), to_stderr).filesystem()
    assert isinstance(tree, Tree)
    return [
        *_rows(bench, "runc", tree, line, _bare_runc(line, tree, folder)),
        *_rows(bench, "docker", tree, line, _bare_docker(line, bench.image, folder)),
    ]


def _rows(
    bench: Workbench, name: str, tree: Tree, line: Line, bare: Callable[[], Timed]
) -> list[Row]:
    with closing(open_runtime(name, to_stderr)) as runtime:
        filesystem = runtime.prepare(tree)
        contenders = {
            "bare": lambda: _checked(line, bare()),
            "harness": lambda: _supervised(runtime, filesystem, line),
        }
        took = medians(contenders, bench.rounds or 5)
    trivial = trivial_scenarios(bench.new_folder("fixed"), 1, needs=["torch"])
    fixed = bench.run([*trivial, "--runtime", name]).seconds
    against = ("bare", took["bare"])
    return [
        Row(f"One run, {name}", took["harness"], against=against, goal=1.1),
        Row(
            f"The same, plus the command's fixed cost of {fixed:.2f} s",
            took["harness"] + fixed,
            against=against,
        ),
    ]


def _command(line: Line) -> tuple[str, ...]:
    return ("sh", "-c", _BOTH_RANKS, line.script)


def _supervised(runtime: Runtime, filesystem: Filesystem, line: Line) -> float:
    """In this process, since no command makes just one run. Start and removal are timed too."""
    node = NodeSpec(
        target="reference",
        runtime=runtime.name,
        limits=line.limits,
        command=_command(line),
        env=line.env,
        files=line.entry.files,
        ranks=line.ranks,
        deadline=line.deadline,
    )
    start = time.monotonic()
    record = execute(runtime, {node.target: filesystem}, Spec((node,)))
    finding = assess(record, line.entry.scenario.symptom)
    seconds = time.monotonic() - start
    if finding.outcome != Outcome.CLEAN:
        raise Failure(f"{line.name} is {finding.outcome.value} in the harness: {finding.detail}")
    return seconds


def _checked(line: Line, done: Timed) -> float:
    if objection := line.objection(0, done.output):
        raise Failure(f"{line.name}, started bare: {objection}")
    return done.seconds


def _until_deadline(line: Line, command: Sequence[str]) -> list[str]:
    return ["timeout", "-s", "KILL", f"{line.deadline:g}", *command]


def _bare_docker(line: Line, image: str, folder: Path) -> Callable[[], Timed]:
    options = [
        "--rm",
        f"--label={LABEL}={image}",
        *shlex.split(" ".join(line.docker_options(folder))),
    ]
    command = _until_deadline(line, ["docker", "run", *options, image, *_command(line)])
    return lambda: timed(command, folder)


def _bare_runc(line: Line, tree: Tree, folder: Path) -> Callable[[], Timed]:
    """The bundle is written beforehand, so that only `runc run` is timed."""
    tree = replace(
        tree,
        folders={**tree.folders, layout.WORKLOAD_FOLDER: line.workload_in(folder)},
        env={**tree.env, **line.env},
    )
    name, found = f"{folder.parent.name}-bare", cgroups.detect()
    if not {"memory", "pids"} <= found.controllers:
        raise Failure("runc gets no memory and pids cgroup here. Run the benchmark as root.")
    write_skeleton(tree, folder / "rootfs", {"/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n"})
    config = oci.configuration(name, tree, line.limits, _command(line), found)
    (folder / "config.json").write_text(json.dumps(config))
    runc = [str(find_runc(to_stderr)), "--root", str(folder / "state")]
    runc += ["--systemd-cgroup"] if found.systemd else []

    def run() -> Timed:
        try:
            return timed(_until_deadline(line, [*runc, "run", name]), folder)
        finally:
            subprocess.run([*runc, "delete", "--force", name], capture_output=True)

    return run
