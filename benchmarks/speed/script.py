"""The plain shell script: one `docker run` for each case, one after another."""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.speed.lines import Line, write_files
from benchmarks.speed.timing import Failure, timed
from harness.scenario.cases import CONTROL
from harness.scenario.conditions import is_relative

# On every container of a baseline, with the name of the run's image as its value.
LABEL = "ddp-harness.bench"

_HEAD = """\
#!/bin/sh
set -u
IMAGE={image}
NAME=ddp-harness-bench-$$
trap 'docker rm -f "$NAME" >/dev/null 2>&1; exit 130' HUP INT TERM

# attempt CASE DEADLINE ARGUMENT...
attempt() {{
  name=$1 deadline=$2
  shift 2
  timeout --foreground -s KILL "$deadline" \\
    docker run --rm --name "$NAME" --label "{label}=$IMAGE" "$@" >"$name.log" 2>&1
  code=$?
  echo "$code" >"$name.exit"
  [ "$code" != 137 ] || docker rm -f "$NAME" >/dev/null 2>&1
}}
"""
# Other launchers take other amounts of memory, so the script has to measure its own control.
_THEN_PRINT_PEAK = (
    '"$@" || exit; cd /sys/fs/cgroup; echo; '
    'if cd memory 2>/dev/null; then echo "peak $(cat memory.max_usage_in_bytes)"; '
    'else echo "peak $(cat memory.peak)"; fi; cat memory.stat'
)
_READ_PEAK = (
    "PEAK=$(awk '/^peak / {{n += $2}} /^(in)?active_file / {{n -= $2}} "
    "END {{print int(n / 2^20)}}' {name}.log)"
)
_KILLED = 137


def script(lines: Sequence[Line], image: str, folder: Path) -> str:
    relative = {line.entry.scenario.id for line in lines if is_relative(line.conditions)}
    parts = [_HEAD.format(image=shlex.quote(image), label=LABEL)]
    for line in lines:
        measures = line.case == CONTROL and line.entry.scenario.id in relative
        rows = [f"attempt {line.name} {line.deadline:g}", *line.docker_options(folder), '"$IMAGE"']
        rows += [shlex.join(["sh", "-c", _THEN_PRINT_PEAK, "sh"])] if measures else []
        parts.append(" \\\n  ".join([*rows, shlex.join(line.command)]) + "\n")
        parts += [_READ_PEAK.format(name=line.name) + "\n"] if measures else []
    return "\n".join(parts)


def run_script(lines: Sequence[Line], image: str, folder: Path) -> float:
    """Its seconds. The logs are checked after the clock has stopped."""
    write_files(lines, folder)
    (folder / "run.sh").write_text(script(lines, image, folder))
    seconds = timed(["sh", "run.sh"], folder).seconds
    _note_seconds(lines, folder)
    wrong = []
    for line in lines:
        log = folder / f"{line.name}.log"
        exit_code = int((folder / f"{line.name}.exit").read_text())
        objection = line.objection(exit_code, log.read_text(errors="replace"))
        # Even with the symptom's text: waiting for a deadline would flatter the harness.
        if objection := "it was killed" if exit_code == _KILLED else objection:
            wrong.append(f"{line.name}: {objection} (see {log})")
    if wrong:
        raise Failure("\n".join([f"the script, which took {seconds:.1f} s, went wrong:", *wrong]))
    return seconds


def _note_seconds(lines: Sequence[Line], folder: Path) -> None:
    """From the files' times, which costs the script nothing."""
    names = ["run.sh", *(f"{line.name}.exit" for line in lines)]
    spans = pairwise((folder / name).stat().st_mtime for name in names)
    rows = (f"{b - a:6.1f} {line.name}\n" for line, (a, b) in zip(lines, spans, strict=True))
    (folder / "seconds.txt").write_text("".join(rows))
