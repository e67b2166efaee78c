"""`--accept`: writes a gate's results into its baseline."""

import json
from pathlib import Path

from harness.core.errors import HostError
from harness.gate.baseline import next_baseline
from harness.host import output
from harness.results.document import ResultsFile
from harness.results.results_file import to_json
from harness.results.unknown_keys import carried_over


def is_yet_to_be_made(path: Path) -> bool:
    """A file has to exist, if only empty, before it can be mounted into a container."""
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def accept_into(path: Path, results: ResultsFile) -> None:
    """It is read again, since another gate or its owner may have changed it during the runs."""
    from harness.results.reading import read_as_written  # it imports pydantic

    try:
        with output.exclusively(path):
            written, old = (None, None) if is_yet_to_be_made(path) else read_as_written(path)
            understood, new = (
                json.loads(to_json(one, indent=None)) for one in (old, next_baseline(results, old))
            )
            output.write(path.absolute(), to_json(carried_over(written, understood, new)))
    except OSError as error:
        cause = f"cannot write the baseline {path}: {error.strerror}"
        raise HostError(cause, "It is as it was. Check the free disk space.") from None
