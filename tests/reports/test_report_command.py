import json
import os
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
import typer
from sample_reports import ordinary, results

from harness.cli.ending import Ending
from harness.cli.outputs import Outputs
from harness.core.errors import InputError
from harness.results.results_file import to_json
from support import ROOT, cli, declare, judged

SCHEMA = json.loads((ROOT / "docs/results.schema.json").read_text())


def test_the_published_schema_is_up_to_date():
    way_out = "Run `ddp-harness report --schema > docs/results.schema.json`."
    assert json.loads(cli("report", "--schema").stdout) == SCHEMA, way_out


@pytest.mark.usefixtures("reference")
def test_a_real_run_fits_the_schema_and_its_reports_can_be_made_again():
    declare()
    formats = {"--junit": "a.xml", "--markdown": "a.md", "--html": "a.html"}
    options = [word for pair in formats.items() for word in pair]
    code, document, printed = judged("mine", *options)
    assert code == 0, printed
    jsonschema.validate(document, SCHEMA)
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid({**document, "scenarios": [{}]})

    first = {name: Path(name).read_bytes() for name in formats.values()}
    assert b"peak 4 MiB of 4 MiB" in first["a.html"]
    for name in first:
        os.remove(name)
    Path("saved.json").write_text(json.dumps(document))
    assert "[pass] mine: reproduced" in cli("report", "saved.json", *options).stdout
    assert {name: Path(name).read_bytes() for name in first} == first


def test_red_results_are_rendered_side_by_side_as_utf_8_in_any_locale():
    Path("old.json").write_text(to_json(results("old", shm="reproduced")))
    Path("new.json").write_text(to_json(results("new", shm="broken")))
    done = cli(
        "report", "old.json", "new.json", "--markdown", "-", env={"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert done.stdout.startswith("### ❌")
    assert "| `shm` | ✅ reproduced | ❌ broken |" in done.stdout
    assert done.stderr.startswith("[fail] ")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"json": "-", "html": "-"}, "--json and --html are both standard output"),
        ({"junit": "a", "markdown": "./a"}, "--junit and --markdown are both"),
        ({"json": "a", "html": "link"}, "--json and --html are both"),
        ({"html": "saved.json"}, "an input and --html are both"),
        ({"html": "nowhere/a"}, "Give --html a file in a folder that exists"),
        ({"html": "dangling"}, "cannot write"),
        ({"html": "new-folder/"}, "cannot write"),
        ({"junit": "."}, "cannot write"),
        ({"junit": ""}, "cannot write"),
    ],
)
def test_outputs_that_cannot_all_be_written_are_refused(files, cause):
    Path("link").symlink_to("a")
    Path("dangling").symlink_to("nowhere/a")
    with pytest.raises(InputError, match=cause):
        Outputs(**files).claim(Path("saved.json"))


def test_a_device_is_written_to_and_a_link_is_followed():
    Path("link").symlink_to("a.xml")
    outputs = Outputs(json=os.devnull, html=os.devnull, junit="link")
    outputs.claim()
    with pytest.raises(typer.Exit):
        Ending(outputs).conclude(ordinary(), {outputs.json: {}})
    assert ElementTree.parse("a.xml").getroot().get("tests") == "4"
    assert (sorted(os.listdir()), Path(os.devnull).is_char_device()) == (["a.xml", "link"], True)
