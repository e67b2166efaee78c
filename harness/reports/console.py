"""The one way to put colour, a spinner or a progress bar on a terminal."""

import sys
from typing import Any

from rich.console import Console

from harness.reports.printable import printable
from harness.reports.streams import unfiltered


class TextConsole(Console):
    """What it is given is never markup, and its only escapes are those of the `style`."""

    def __init__(self, *, stderr: bool) -> None:
        file = unfiltered(sys.stderr if stderr else sys.stdout)
        super().__init__(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def out(self, *objects: Any, **options: Any) -> None:
        super().out(*(printable(str(one)) for one in objects), **options)
