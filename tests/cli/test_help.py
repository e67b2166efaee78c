"""What `--help` says, and that its examples are true."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from harness.cli import COMMANDS, app, plain_values
from harness.cli.pages import PAGES
from harness.scenario import catalogue

# These have plain words, and so no entry among the terms.
UNTOLD = r"(?i)\b(clamp|demand|exercise|probe|supervisor|invocation|workload|(?<=the )profile)"


def help_of(path):
    done = CliRunner().invoke(app, [*path.split(), "--help"], prog_name="ddp-harness")
    assert done.exit_code == 0, done.output
    return done.output


def section(text, heading):
    return text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]


def parsed(words):
    """The command that they name and its parameters, without running it."""
    command, ctx = typer.main.get_command(app), None
    while hasattr(command, "commands"):
        ctx = command.context_class(command, parent=ctx)
        command, words = command.get_command(ctx, words[0]), words[1:]
    return command.name, command.make_context(command.name, words, parent=ctx).params


def examples_of(path):
    lines = [shlex.split(line) for line in section(help_of(path), "Examples").splitlines()]
    assert lines
    assert all(line[0] == "ddp-harness" for line in lines)
    return [line[1:] for line in lines if line[-1] != "--help"]


def test_every_command_is_under_one_task_and_a_slip_gets_a_suggestion():
    listed = re.findall(r"(?m)^  (\w+)  +\w", help_of("").partition("\nExamples:")[0])
    assert sorted(listed) == sorted(path for path in PAGES if " " not in path) == sorted(COMMANDS)
    assert "  gate " in section(help_of(""), "Check an image before it ships")
    slip = CliRunner().invoke(app, ["lst"])
    assert (slip.exit_code, "'list'" in slip.output) == (2, True)


@pytest.mark.parametrize("path", ["", *PAGES])
def test_each_page_has_examples_that_parse_and_its_exit_codes(path):
    for words in examples_of(path):
        assert words[: len(path.split())] == path.split()
        _, given = parsed(words)
        named = [*(given.get("ids") or ()), *filter(None, [given.get("scenario")])]
        assert not named or {*named} <= {*catalogue.ids_as_written()}
    text = help_of(path)
    assert {"0", "2", "3"} <= {*re.findall(r"(?m)^  (\d)  \w", section(text, "Exit codes"))}
    assert not re.findall(UNTOLD, " ".join(text.split()))


def test_a_long_list_of_options_is_grouped_and_a_short_one_is_not():
    assert "--steps" in section(help_of("gate"), "Your own job")
    assert "--json" in section(help_of("gate"), "Output")
    assert "--json" in section(help_of("triage"), "Options")


def test_a_page_explains_the_terms_that_it_uses_and_no_others():
    assert {"control", "myth", "stack"} <= {*section(help_of("run"), "Terms").split()}
    assert "myth" not in help_of("gate")


@pytest.mark.parametrize("path", PAGES)
def test_values_that_go_past_typer_are_what_it_would_make_of_them(path, monkeypatch):
    for name in ("job.yaml", "train.py", "old.json", "new.json"):
        Path(name).touch()

    def meant(words):
        """A release of Typer gives a tuple or a text, and converts it when it calls the command."""
        values = parsed(words)[1].items()
        return {
            name: [*map(str, value)] if isinstance(value, list | tuple) else str(value)
            for name, value in values
            if value not in (None, (), [])
        }

    examples = examples_of(path)
    quick = [meant(words) for words in examples]
    monkeypatch.setattr(plain_values, "pass_through", lambda _: None)
    assert quick == [meant(words) for words in examples]
