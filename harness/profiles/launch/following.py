"""Follows a command through its wrappers, shells and launchers, to the process that trains."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from harness.core.errors import InputError
from harness.core.words import published
from harness.profiles import shell
from harness.profiles.launch import programs
from harness.profiles.launch.programs import Option, Stage
from harness.profiles.shell import Command, Outside
from harness.profiles.values import unknown

INTO_APPTAINER = re.compile(r"^(APPTAINER|SINGULARITY)ENV_")
TRAINING = re.compile(r"(?<![a-z])((pre|re)?train(er|ing)?|fine-?tun(e|ing)|sft|fit)(?![a-z])")
_CHORE = re.compile(
    r"(run_)?(check|upload|download|convert|prepar|preproc|plot|merge|clean|setup|install|eval"
    r"|test|infer|predict|export)|.*checker"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_][\w.]*=.*", re.DOTALL)
_SHELL = re.compile(r"(ba|da|z|a)?sh")
_PYTHON = re.compile(r"python[\d.]*|.*\.py|\0\$\w*PYTHON\w*\0")
# These run the rest of their words. So may a script, or a program whose name is not in the file.
_WRAPPER = re.compile(
    r"env|exec|nohup|time|sudo|timeout|stdbuf|unbuffer|numactl|taskset|nice|setsid|command|gosu"
    r"|nsys|ncu|tini|dumb-init|xvfb-run|conda|(micro)?mamba|uv|poetry|pixi|pdm|pipenv|shifter"
    r"|enroot|ch-run|uenv|(ba|da|z|a)?sh|.*\.sh|.*(entrypoint|wrapper).*|.*\0.*"
)
_NAMES_A_PACKAGE = ("-n", "--name", "--with", "--extra", "--group", "-e")
ONLY_MENTIONS = ("echo", "printf", ":", "alias", "log", "info", "export", "sed", "grep", "pkill")
_UTILITIES = {
    *("", ".", "source", "cd", "pushd", "popd", "set", "unset", "ulimit", "umask", "trap", "wait"),
    *("read", "mapfile", "shift", "exit", "return", "local", "readonly", "declare", "true", "env"),
    *("echo", "cat", "tee", "date", "pwd", "hostname", "which", "ls", "mkdir", "cp", "mv", "rm"),
    *("ln", "touch", "chmod", "tar", "unzip", "rsync", "sleep", "kill", "module", "ml", "conda"),
    *("pip", "pip3", "git", "curl", "wget", "nvidia-smi", "scontrol", "squeue", "printenv", "df"),
}
_MCA_OF_THE_RANKS = re.compile(r"(btl|pml|mtl|osc|coll|smsc|mpi|opal|io)(_\w+)?=.*")
_LAUNCHERS_OPTION = re.compile(r"--nproc[_-]per[_-]node(=.*)?")
# Lightning's and verl's, whose scripts start their own ranks.
_DEVICES = re.compile(r" (?:--|\+*)(trainer\.(?:devices|n_gpus_per_node))[= ](\S+)")
_COUNTS = "nproc.*|num-(processes|gpus)|np"
_COST_OF_A_LAUNCH = 200
_DEEPEST = 8
_MOST_WORDS = 2000


@dataclass(frozen=True)
class Launch:
    """A command, with all that reaches the process at its end."""

    # As it stands in the outermost script.
    command: Command
    stages: tuple[Stage, ...] = ()
    # The last program, with its arguments.
    words: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    ulimits: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # What a container or srun kept from the process.
    left_out: tuple[str, ...] = ()
    # The variables that a script within the command sets or unsets, even to what they were.
    assigned: frozenset[str] = frozenset()

    def stage(self, *names: str) -> Stage | None:
        return next((stage for stage in self.stages if stage.program in names), None)

    @property
    def has_launcher(self) -> bool:
        plain = (programs.SRUN, programs.APPTAINER, programs.SBATCH)
        return any(stage.program not in plain for stage in self.stages)

    @property
    def runs_python(self) -> bool:
        is_a_tool = bool({"-c", "-V", "--version", "pip", "venv"} & set(self.words[1:3]))
        return not is_a_tool and any(_PYTHON.fullmatch(_name(word)) for word in self.words[:2])

    @property
    def _names(self) -> list[str]:
        """Of its program, its script, and that script's command."""
        words = [word for word in self.words[:5] if word not in ("-u", "-m")]
        return [_name(word).lower() for word in takewhile(lambda w: w[:1] != "-", words)][:3]

    @property
    def trains(self) -> bool:
        return any(map(TRAINING.search, self._names)) and not self.is_a_chore

    @property
    def is_a_chore(self) -> bool:
        return any(map(_CHORE.match, self._names))

    @property
    def is_idle(self) -> bool:
        """Whether it cannot be the job."""
        return self.command.is_captured or _name("".join(self.words[:1])) in _UTILITIES

    @property
    def runs_a_script(self) -> bool:
        named = (word.endswith(".sh") or "\0" in word for word in self.words[:2])
        return not self.is_idle and any(named)

    @property
    def is_work(self) -> bool:
        return not self.is_idle and (self.runs_python or bool(self.stages))

    @property
    def weight(self) -> tuple[int, ...]:
        """Of the commands of one script, the heaviest is the job."""
        counts = (one for stage in self.stages for one in stage.every(_COUNTS) if one.isdecimal())
        step = self.stage(programs.SRUN)
        return (
            self.is_work or self.runs_a_script,
            self.command.is_reached and not self.is_idle,
            not self.is_idle and not self.is_a_chore,
            self.has_launcher,
            self.trains and not self.is_idle,
            self.is_work and (self.runs_python or self.runs_a_script),
            self.is_work and bool(self.stages),
            bool(self.stage(programs.APPTAINER)),
            # A step that names a size of its own takes only a part of the job.
            not (step and step.every("mem|c|cpus-per-task")),
            max((int(count[:9]) for count in counts), default=0),
            # Where nothing could be the job, that has what the script has at its end.
            not self.command.line,
        )


def launches(commands: Iterable[Command], outside: Outside, depth: int = 0) -> list[Launch]:
    return [follow(command, outside, depth) for command in commands]


def heaviest(found: Sequence[Launch]) -> Launch:
    """The last of equals, since the variables only grow."""
    return max(reversed(found), key=lambda launch: launch.weight)


def follow(command: Command, outside: Outside, depth: int = 0) -> Launch:
    notes = (*command.notes, *(note for notes in command.env_notes.values() for note in notes))
    launch = Launch(command, (), command.words[:_MOST_WORDS], command.env, command.ulimits, notes)
    if "".join(command.words[:1]) in ONLY_MENTIONS:
        return replace(launch, words=["echo"])
    outside.budget.spend(len(command.env) + len(notes) + _COST_OF_A_LAUNCH)
    while len(launch.stages) < _DEEPEST:
        launch = _unwrapped(launch)
        if script := inline_script(launch.words, command):
            return _inside(launch, *script, outside, depth)
        if not (stage := programs.stage_at(launch.words)):
            break
        launch = _through(launch, stage)
    return launch if launch.has_launcher else _by_its_option(launch)


def inline_script(words: Sequence[str], command: Command) -> tuple[str, list[str]] | None:
    """The text that a shell is to run, if that is in the file, and its arguments."""
    if words and (text := command.files.get(words[0].removeprefix("./"))):
        return text, list(words[1:])
    if not words or not _SHELL.fullmatch(_name(words[0])):
        return None
    at, is_inline = 1, False
    while at < len(words) and words[at].startswith(("-", "+")):
        is_inline |= bool(re.fullmatch(r"-[a-z]*c[a-z]*", words[at]))
        at += 2 if re.fullmatch(r"[-+][a-z]*o", words[at]) else 1
    if at >= len(words) or "-s" in words[:at]:
        return (command.input, list(words[at:])) if command.input else None
    if is_inline:
        return words[at], list(words[at + 2 :])
    text = command.files.get(words[at].removeprefix("./"))
    return (text, list(words[at + 1 :])) if text else None


def _name(word: str) -> str:
    return word.rpartition("/")[2]


def _unwrapped(launch: Launch) -> Launch:
    """Without what stands in front of the next program that matters."""
    words, env = launch.words, _cleared(launch.words, launch.env)
    for at, word in enumerate(words[:60]):
        is_named = at > 0 and words[at - 1] in _NAMES_A_PACKAGE
        if _ASSIGNMENT.fullmatch(word) and not "".join(words[at - 1 : at]).startswith("--"):
            env |= _pairs([word], {})
        elif _PYTHON.fullmatch(_name(word)):
            module = next((i + 1 for i in range(at, at + 4) if words[i : i + 1] == ["-m"]), at)
            start = module if programs.stage_at(words[module:]) else at
            return replace(launch, words=words[start:], env=env)
        elif not is_named and (
            programs.stage_at(words[at : at + 4]) or inline_script(words[at:], launch.command)
        ):
            return replace(launch, words=words[at:], env=env)
        elif not at and not _WRAPPER.fullmatch(_name(word)):
            break
        elif word.endswith(".sh") and not any(map(_is_a_program, words[at + 1 : at + 2])):
            return replace(launch, words=words[at:], env=env)
    return launch


def _cleared(words: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """Less what `env -i` or `env -u NAME` takes out."""
    flags = [*takewhile(lambda pair: pair[1][:1] == "-" or pair[0] == "-u", pairwise(words))]
    if not flags or _name(words[0]) != "env":
        return dict(env)
    gone = {word for flag, word in flags if flag == "-u"}
    is_all = any(word == "-i" for _, word in flags)
    return {name: value for name, value in env.items() if name not in gone and not is_all}


def _is_a_program(word: str) -> bool:
    return not word.startswith("-") and "=" not in word


def _inside(
    launch: Launch, text: str, arguments: list[str], outside: Outside, depth: int
) -> Launch:
    try:
        commands = shell.commands(text, outside, launch.env, arguments) if depth < _DEEPEST else []
    except InputError as error:
        outside.budget.spend(0)
        note = f"a script inside the command is left out: {error.cause}"
        return replace(launch, left_out=(*launch.left_out, note))
    if not commands:
        return launch
    known = launch.command.files
    commands = [one if one.files else replace(one, files=known) for one in commands]
    found = launches(commands, outside, depth + 1)
    inner = heaviest(found)
    notes = [*launch.notes, *inner.notes]
    if any(one.is_work and one.words != inner.words for one in found):
        name = " ".join(published([_name(word) for word in inner.words[:2]]))
        notes.append(f"of the programs that the command runs, the job is `{name}`")
    unset = {name for one in commands if one.words[:1] == ["unset"] for name in one.assigned}
    exported = {name for one in commands for name in one.assigned if name in inner.env}
    return Launch(
        launch.command,
        (*launch.stages, *inner.stages),
        inner.words or [unknown("...")] * ("\0" in text),
        inner.env,
        {**launch.ulimits, **inner.ulimits},
        tuple(notes),
        (*launch.left_out, *inner.left_out),
        inner.assigned | unset | exported,
    )


def _through(launch: Launch, stage: Stage) -> Launch:
    env, rest, kept_out = dict(launch.env), list(stage.rest), ""
    if stage.program == programs.MPIRUN:
        env |= _pairs(stage.every("x|g?env"), env)
        settings = filter(_MCA_OF_THE_RANKS.fullmatch, stage.every("[go]?mca"))
        env |= {f"OMPI_MCA_{name}": value for name, value in _pairs(settings, env).items()}
    elif stage.program == programs.SRUN and (export := stage.last("export")):
        names = export.split(",")
        listed = _pairs((name for name in names if name.upper() not in ("ALL", "NONE")), env)
        is_all = "ALL" in map(str.upper, names) or export.startswith("\0")
        kept_out = "" if is_all or not env else "srun's --export has no ALL"
        env = listed | env if is_all else listed
    elif stage.program == programs.APPTAINER:
        passed = {INTO_APPTAINER.sub("", k): v for k, v in env.items() if INTO_APPTAINER.match(k)}
        env = {name: value for name, value in env.items() if not INTO_APPTAINER.match(name)}
        if stage.every("e|C|cleanenv|containall|compat") and env:
            env, kept_out = {}, "Apptainer starts from a clean environment"
        env |= passed | _pairs(re.split(r",(?=\w+=)", ",".join(stage.every("env"))), {})
    if stage.program == programs.SBATCH and (wrapped := stage.last("wrap")):
        rest = ["sh", "-c", wrapped]
    notes = [f"exported variables are left out: {kept_out}"] if kept_out else []
    return replace(
        launch,
        stages=(*launch.stages, stage),
        words=rest,
        env=env,
        left_out=(*launch.left_out, *notes),
    )


def _pairs(settings: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """NAME=VALUE, or a NAME that passes on what it has."""
    parts = (setting.partition("=") for setting in settings)
    return {k: v if equals else env[k] for k, equals, v in parts if equals or k in env}


def _by_its_option(launch: Launch) -> Launch:
    """The launcher may be the image's entrypoint, or within the user's own script."""
    words = launch.words
    if devices := _DEVICES.search(" ".join(words)):
        stage = Stage(programs.FABRIC, devices[1], (Option("devices", devices[2], ""),), "", ())
        return replace(launch, stages=(*launch.stages, stage))
    if not any(map(_LAUNCHERS_OPTION.fullmatch, words)):
        return launch
    options: list[Option] = list(programs.options_of(programs.TORCHRUN, words))
    return replace(
        launch,
        stages=(*launch.stages, Stage(programs.TORCHRUN, "torchrun", tuple(options), "", ())),
        notes=(*launch.notes, "--nproc-per-node goes to torchrun, which the command does not name"),
    )
