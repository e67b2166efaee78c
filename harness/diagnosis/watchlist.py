"""Every pattern that may be tried on a record, and so has to be looked for in what is dropped."""

import re
from collections.abc import Sequence

from harness.diagnosis.cause import REFUSALS
from harness.diagnosis.triage import patterns_sought
from harness.inside.reading import ERROR_LINE
from harness.scenario.declaration import Scenario


def watchlist(known: Sequence[Scenario]) -> list[re.Pattern[str]]:
    """Of all that are known, since scenarios share the record of equal runs."""
    return [ERROR_LINE, *REFUSALS.values(), *map(re.compile, patterns_sought(known))]
