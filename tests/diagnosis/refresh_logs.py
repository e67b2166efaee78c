"""Stores the trimmed `fault` and `control` logs of a results file, for the tests of triage.

Usage: python tests/diagnosis/refresh_logs.py RESULTS.json...
The records that it names must still be there. Scenarios that it lacks keep their logs.
"""

import json
import re
import sys
from pathlib import Path

LOGS = Path(__file__).parent / "logs"
_EXPECTED = {"control": ["clean"], "fault": ["symptom", "noisy"]}
# torch's native frames, and the carets under a line of source.
_BULK = re.compile(r"frame #\d|^(\[rank\d+\]:)?[\s~^]*$")
_WIDTH = 400


def trimmed(text):
    """Each kind of line once, whatever its numbers."""
    kinds = {}
    for line in text.split("\n"):
        if not _BULK.search(line):
            kinds.setdefault(re.sub(r"\d+", "", line), line[:_WIDTH])
    return list(kinds.values())


def logs_of(scenario):
    """By case. A hang's stacks follow its log, as a user's would who had asked for them."""
    logs = {}
    for run in scenario["runs"]:
        if run["outcome"] in _EXPECTED.get(run["case"], ()):
            files = [Path(run["log"]), Path(run["log"]).with_name("stacks.txt")]
            texts = [file.read_text(errors="replace") for file in files if file.exists()]
            logs[run["case"]] = trimmed("\n".join(texts))
    return logs


def refresh(results):
    path = LOGS / f"{results['target']['name'].removeprefix('stack:')}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    stored |= {one["id"]: logs for one in results["scenarios"] if (logs := logs_of(one))}
    path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        refresh(json.loads(Path(name).read_text()))
