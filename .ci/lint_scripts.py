"""Runs actionlint on the workflows and shellcheck on the scripts, as locked in linters.lock."""

import subprocess
import sys
from pathlib import Path

from harness.conda.lock import read_lock
from harness.conda.prefix import ensure_installed, prefix_of
from harness.host.progress import to_stderr

ROOT = Path(__file__).resolve().parent.parent

lock = read_lock(ROOT / ".ci/linters.lock")
ensure_installed(lock, "actionlint and shellcheck", to_stderr)
actionlint, shellcheck = (prefix_of(lock) / "bin" / name for name in ("actionlint", "shellcheck"))
scripts = [
    ".ci/run",
    *ROOT.glob(".ci/*-engine"),
    ".ci/guest/disk",
    ".ci/guest/job",
    *ROOT.glob(".github/actions/*/*.sh"),
]
commands = [
    [actionlint, "-shellcheck", shellcheck, *ROOT.glob(".github/workflows/*.yml")],
    # SC2329 takes a function that only a trap calls for unused.
    [shellcheck, "--exclude=SC2329", *scripts],
]
codes = [subprocess.run(command, cwd=ROOT).returncode for command in commands]
sys.exit(any(codes))
