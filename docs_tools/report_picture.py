"""Runs a scenario, and prints its report as the README's SVG. `make picture` runs it."""

import io
import re
import subprocess
import sys
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

_WORDS = ("run", "shm-dataloader")
_COLUMNS = 118


def report() -> str:
    """In colour, up to the blank line after which it says where the records are."""
    with TemporaryDirectory() as folder:
        done = subprocess.run(
            ["env", "-u", "NO_COLOR", "FORCE_COLOR=1", sys.executable, "-m", "harness", *_WORDS],
            cwd=folder,
            capture_output=True,
            check=True,
        )
    # What the spinner erased would not be left on a terminal either.
    shown = re.sub(r".*\x1b\[2K", "", done.stdout.decode())
    return shown.partition("\n\n")[0]


def picture(printed: str) -> str:
    console = Console(record=True, width=_COLUMNS, file=io.StringIO())
    console.print(Text(f"$ ddp-harness {' '.join(_WORDS)}", style="bold"))
    console.print(Text.from_ansi(printed), no_wrap=True, overflow="ellipsis")
    svg = console.export_svg(title="ddp-harness", unique_id="report")
    # Rich's template would load its font from another site.
    return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)


if __name__ == "__main__":
    print(picture(report()), end="")
