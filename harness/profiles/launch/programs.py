"""The programs that start others, and where their options end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

TORCHRUN, ACCELERATE, DEEPSPEED, COMPOSER = "torchrun", "accelerate", "deepspeed", "composer"
FABRIC, MPIRUN, HOROVODRUN, SRUN = "fabric", "mpirun", "horovodrun", "srun"
APPTAINER, SBATCH = "apptainer", "sbatch"
# These take their count from NPROC_PER_NODE.
TOOLKIT = "toolkit"

_SCRIPT = re.compile(r".*\.(py|sh)")
_UNKNOWN = re.compile("\0[^\0]*\0")
_NAMES_OPTIONS = re.compile("OPT|ARG|FLAG|PARAM|EXTRA|@", re.IGNORECASE)


class Option(NamedTuple):
    # Without its dashes, and with - for _.
    name: str
    value: str
    flag: str


@dataclass(frozen=True)
class Stage:
    """One program on the way to the training process."""

    program: str
    # As the file spells it: "mpiexec", "apptainer run".
    title: str
    options: tuple[Option, ...]
    # What stands where options would, and is not in the file.
    hidden: str
    # The command that it runs.
    rest: tuple[str, ...]

    def every(self, names: str) -> list[str]:
        """The values of the options whose names match."""
        return [option.value for option in self.options if re.fullmatch(names, option.name)]

    def last(self, names: str) -> str | None:
        return next(reversed(self.every(names)), None)


class _Syntax(NamedTuple):
    program: str
    # The words that start it, less any folder.
    start: str
    # The options that take no value, and those that take two.
    switches: str
    pairs: str = ""
    # Whether -n4 is -n 4. Otherwise one dash is as good as two.
    has_letters: bool = False


_PYTHON_SWITCHES = "m|module|no-python|q|quiet|v|verbose|"
_SLURM_SWITCHES = (
    r"[EHKIklOQsuvXZ]|no-.*|label|unbuffered|verbose|quiet|exclusive|exact|overlap|pty|whole|hold"
    r"|overcommit|oversubscribe|kill-on-bad-exit|preserve-env|propagate|multi-prog|contiguous|x11"
    r"|parsable|requeue|nice|immediate|interactive|disable-status|quit-on-interrupt|resv-ports"
    r"|spread-job|use-min-nodes|get-user-env|test-only|bcast|mpi-combine"
    r"|container-(entrypoint(-log)?|mount-home|remap-root|readonly|writable)"
)
_SYNTAXES = (
    _Syntax(
        TORCHRUN,
        r"torchrun|torch\.distributed\.(run|launch)|tune run|colossalai run",
        _PYTHON_SWITCHES + "standalone|run-path|use-env|virtual-local-rank",
    ),
    _Syntax(
        ACCELERATE,
        r"accelerate launch|accelerate-launch|accelerate\.commands\.launch",
        _PYTHON_SWITCHES + "cpu|multi-gpu|tpu|use-.*|same-network|debug|fp16|enable-cpu-affinity",
    ),
    _Syntax(
        DEEPSPEED,
        r"deepspeed|deepspeed\.launcher\.runner",
        _PYTHON_SWITCHES + "no-.*|force-multi|save-pid|elastic-training|bind-cores-to-rank",
    ),
    _Syntax(COMPOSER, "composer", _PYTHON_SWITCHES + "c|(module|command)-mode"),
    _Syntax(FABRIC, "fabric run|lightning run model", "model"),
    _Syntax(TOOLKIT, "llamafactory-cli train|swift (sft|pt|rlhf)|xtuner train", ""),
    _Syntax(
        HOROVODRUN,
        "horovodrun",
        "verbose|gloo|mpi|jsrun|tcp|autotune|no-.*|hierarchical-.*|.*-timestamp|disable-cache"
        "|timeline-mark-cycles|stall-check|mpi-threads-disable",
    ),
    _Syntax(
        MPIRUN,
        r"mpirun|mpiexec(\.hydra)?|mpirun\.\w+|orterun|prterun",
        "[dlqsv]|verbose|quiet|allow-run-as-root|(no)?oversubscribe|(tag|timestamp)-output|xml"
        "|merge-stderr-to-stdout|display-.*|report-bindings|by(core|node|slot)|pernode|nolocal"
        "|use-hwthread-cpus|bind-to-.*|debug.*|leave-session-attached|noprefix|prepend-rank"
        "|g?env(all|none)|print-.*|(en|dis)able-.*",
        pairs="(g|o|prte|pmix)?mca|g?env",
    ),
    _Syntax(SRUN, "srun", _SLURM_SWITCHES, has_letters=True),
    _Syntax(SBATCH, "sbatch|salloc", _SLURM_SWITCHES + "|W|wait", has_letters=True),
    _Syntax(
        APPTAINER,
        r"(apptainer|singularity)( -\S+)* (exec|run)",
        "[ceCfinpuw]|no(?!-mount).*|allow-setuid|boot|cleanenv|compat|contain(all)?|disable-cache"
        "|docker-login|fakeroot|ignore-.*|ipc|keep-privs|net|nv|nvccli|oom-kill-disable|pid|rocm"
        "|sharens|underlay|unsquash|userns|uts|writable(-tmpfs)?|oci|intel-hpu",
        has_letters=True,
    ),
)


def stage_at(words: Sequence[str]) -> Stage | None:
    """The program that these words start with."""
    for length in range(1, min(len(words), 4) + 1):
        title = " ".join([words[0].rpartition("/")[2], *words[1:length]])
        for syntax in _SYNTAXES:
            if re.fullmatch(syntax.start, title):
                return _read(syntax, title, list(words[length:]))
    return None


def options_of(program: str, words: Sequence[str]) -> Iterator[Option]:
    """Of words that are all options, as after #SBATCH. A stray word is passed over."""
    syntax, left = next(one for one in _SYNTAXES if one.program == program), list(words)
    while left:
        stage = _read(syntax, program, left)
        yield from stage.options
        left = list(stage.rest[1:])


def _read(syntax: _Syntax, title: str, words: list[str]) -> Stage:
    options: list[Option] = []
    left, hidden = words[::-1], ""
    while left:
        word = left.pop()
        if word == "--":
            break
        if word.startswith("-"):
            options += _options(syntax, word, left)
        elif _hides_options(word, left):
            hidden += word
        elif syntax.program != FABRIC:  # whose options may follow the script
            left.append(word)
            break
    if syntax.program == APPTAINER:
        del left[-1:]  # the image
    return Stage(syntax.program, title, tuple(options), hidden, tuple(left[::-1]))


def _hides_options(word: str, left: list[str]) -> bool:
    following = "".join(left[-1:])
    is_before_more = _SCRIPT.fullmatch(following) and "PYTHON" not in word.upper()
    return bool(
        _UNKNOWN.fullmatch(word) and left and (_NAMES_OPTIONS.search(word) or is_before_more)
    )


def _options(syntax: _Syntax, word: str, left: list[str]) -> Iterator[Option]:
    if syntax.has_letters and not word.startswith("--"):
        letters = word[1:]
        while letters[1:] and re.fullmatch(syntax.switches, letters[0]):
            yield Option(letters[0], "", f"-{letters[0]}")
            letters = letters[1:].lstrip("0123456789")
        flag, value = f"-{letters[:1]}", letters[1:].removeprefix("=")
        is_joined = bool(value) or not letters
    else:
        flag, equals, value = word.partition("=")
        is_joined = bool(equals)
    name = flag.lstrip("-").replace("_", "-")
    if not is_joined and not re.fullmatch(syntax.switches, name) and _is_a_value(left):
        value = left.pop()
        if re.fullmatch(syntax.pairs, name) and "=" not in value and left:
            value += f"={left.pop()}"
    yield Option(name, value, flag)


def _is_a_value(left: list[str]) -> bool:
    """So that a switch which is new to us swallows neither an option nor the script."""
    word = "".join(left[-1:])
    return bool(left) and not re.match(r"--?[A-Za-z]", word) and not re.fullmatch(r"\S*\.py", word)
