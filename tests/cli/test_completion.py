import shutil
import subprocess
from pathlib import Path

import pytest
from terminals import on_a_terminal, users_environment

from harness.scenario import catalogue
from support import BUILT_IN, cli, declare

pytestmark = pytest.mark.commands

# What is typed before Tab, and the line after it.
LINES = {
    "tri": "triage",
    "run cma-vader shm-datal": "run cma-vader shm-dataloader",
    "run --target stack:ref": "run --target stack:reference",
    "gate stack:l --on": "gate stack:l --only",
    "show --scenarios elsewhere hi": "show --scenarios elsewhere his-own",
    "compare stack:latest sav": "compare stack:latest saved.json",
}
IN_BASH = {"export --target=stack:l": "export --target=stack:latest"}
SHELLS = {
    "bash": (["--norc", "-i"], ""),
    "zsh": (["-fi"], "bindkey -e; autoload compinit; compinit -Du; "),
}


@pytest.fixture(autouse=True)
def _files(tmp_path):
    declare("his-own", parent=tmp_path / "elsewhere")
    (tmp_path / "saved.json").touch()


def require(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_ids_targets_and_files(shell):
    require(shell)
    options, setup = SHELLS[shell]
    lines = LINES | IN_BASH if shell == "bash" else LINES
    keys = [f'unset HISTFILE; {setup}eval "$(ddp-harness completion {shell})"']
    # Ctrl-A goes to the start of the line, which is then written down and not run.
    keys += [f"ddp-harness {line}\t\x01echo >>lines " for line in lines]
    _, shown = on_a_terminal([shell, *options], "\n".join([*keys, "exit\n"]), INPUTRC="/dev/null")
    completed = Path("lines").read_text().splitlines()
    assert completed == [f"ddp-harness {line}" for line in lines.values()], shown


def test_fish_is_offered_the_same():
    require("fish")
    asks = (f"complete -C 'ddp-harness {line}'" for line in LINES)
    script = "\n".join(["ddp-harness completion fish | source", *asks])
    offers = subprocess.check_output(["fish", "-Nc", script], env=users_environment(), text=True)
    words = [offer.split("\t")[0] for offer in offers.splitlines()]
    assert words == [line.split()[-1] for line in LINES.values()]


def test_every_id_is_offered_and_no_declaration_is_run_to_find_it():
    declare(title="open('ran', 'w').name")
    assert catalogue.ids_as_written() == sorted([*BUILT_IN, "mine"])
    assert not Path("ran").exists()


def test_another_shell_is_refused():
    done = cli("completion", "tcsh")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Choose from bash, fish, zsh" in done.stderr
