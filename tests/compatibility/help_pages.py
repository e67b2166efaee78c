"""Prints every command's --help as JSON. One process serves, since each start takes a while."""

import io
import json
import re
import runpy
import sys
from contextlib import redirect_stdout, suppress


def pages(*words):
    sys.argv = ["ddp-harness", *words, "--help"]
    with redirect_stdout(io.StringIO()) as page, suppress(SystemExit):
        runpy.run_module("harness", run_name="__main__")
    listed = page.getvalue().partition("\nExamples:")[0].partition("\nOptions:")[2]
    names = re.findall(r"(?m)^  (\w+)  ", listed)
    return {"text": page.getvalue(), "commands": {name: pages(*words, name) for name in names}}


if __name__ == "__main__":
    print(json.dumps(pages()))
