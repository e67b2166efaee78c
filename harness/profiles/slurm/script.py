"""The step of a Slurm job that trains, and the container that it runs in."""

import math
import shlex
from dataclasses import replace
from pathlib import Path

from harness.profiles import origins, start, ulimits, values
from harness.profiles.draft import Draft
from harness.profiles.job import Job
from harness.profiles.launch import following, programs
from harness.profiles.launch.following import INTO_APPTAINER, Launch
from harness.profiles.launch.programs import Stage
from harness.profiles.profile import (
    ALL,
    ELSEWHERE,
    SCRATCH,
    UNCONFINED,
    Change,
    Edit,
    Inexpressible,
    Profile,
)
from harness.profiles.shell import Command, Outside
from harness.profiles.slurm.request import CPUS, GPUS, MEMORY, TASKS, Directive, Request

# Stands in for the folder of the host in which Apptainer starts the job.
_STARTING_FOLDER = "/job"


class Script(Job):
    platform = "slurm"

    def __init__(
        self, header: Request, commands: list[Command], outside: Outside, late: list[int]
    ) -> None:
        self._commands, self._late, self._has_header = commands, late, bool(header.directives)
        found = following.launches(commands, outside)
        calls = [one for one in found if one.stage(programs.SRUN, programs.SBATCH)]
        self.calls_slurm = bool(calls)
        if self._has_header:  # what it submits in turn is another job
            found = [one for one in found if not one.stage(programs.SBATCH)]
        self._launch = following.heaviest(found if self._has_header else calls or found)
        line = self._launch.command.line
        self._rivals = [
            one
            for one in found
            if one.is_work and one.command.is_reached and one.command.line != line
        ]
        self._apptainer = self._launch.stage(programs.APPTAINER)
        self._job = header.under(self._options_of(programs.SBATCH))
        step = self._options_of(programs.SRUN)
        if not self._job.directives:  # srun asks for the nodes itself
            self._job, step = step, Request([])
        # Of a step, --exclusive is about other steps, and an unknown size is within the job's.
        void = step.every("--exclusive") + [
            one for one in step.every(*MEMORY, *CPUS, *GPUS) if "\0" in one.value
        ]
        self._step = Request([one for one in step.directives if one not in void])
        self._whole = self._job.under(self._step)

    def _options_of(self, program: str) -> Request:
        stage, line = self._launch.stage(program), self._launch.command.line
        return Request([Directive.of(option, line) for option in stage.options] if stage else [])

    def _deciding(self, names: tuple[str, ...]) -> Request:
        """A step that does not say has all that the job has, however few its tasks."""
        return self._whole if self._step.every(*names) else self._job

    def _values(self, name: str) -> list[str]:
        return [directive.value for directive in self._whole.every(name)]

    def read(self, draft: Draft) -> None:
        self._read_sizes(draft)
        self._read_tasks(draft)
        draft.host_shm("no option of Slurm sizes it")
        draft.seccomp = UNCONFINED
        draft.assume("the submitter runs the job; off the cluster, the image's user stands in")
        draft.assume("no option, ulimit or variable comes from the submission")
        if lines := sorted({one.command.line for one in self._rivals}):
            others = ", ".join(map(str, lines[:9]))
            draft.assume(
                f"the job is the command on line {self._launch.command.line}, not {others}"
            )
        self._read_start(draft)
        if self._apptainer:
            self._read_apptainer(draft, self._apptainer)
        else:
            self._read_pyxis(draft)
        draft.scheduling = self._whole.scheduling()
        if self._late:
            late = ", ".join(map(str, self._late[:20]))
            draft.drop(f"sbatch ignores #SBATCH when indented or after a command: line {late}")

    def launch(self, draft: Draft) -> Launch:
        lists = (directive.value for directive in self._job.every("--export"))
        pairs = (part.partition("=") for text in lists for part in text.split(","))
        listed = {name: value for name, equals, value in pairs if equals}
        return replace(self._launch, env={**listed, **self._launch.env})

    def _read_sizes(self, draft: Draft) -> None:
        draft.gpus = self._deciding(GPUS).gpus(draft)
        if len({one.name for one in self._job.every("--gres", "--gpus-per-node")}) > 1:
            draft.assume("--gpus-per-node counts, and not --gres")
        if self._job.has_whole_nodes and not draft.gpus and not self._whole.every(*GPUS[:3]):
            draft.gpus, draft.asks_for_gpus = ALL, False
            draft.assume("--exclusive gives all the GPUs of the node, if it has any")
        if self._job.has_whole_nodes:
            draft.assume("no CPU limit: --exclusive gives the whole node")
        else:
            draft.cpus = self._deciding(CPUS).cpus(draft)
            if not self._whole.every(*CPUS):
                draft.assume("one CPU for each task, Slurm's default")
        draft.memory = self._deciding(MEMORY).memory(draft)

    def _read_tasks(self, draft: Draft) -> None:
        launch, draft.nodes = self._launch, self._job.stated_nodes()
        request = self._deciding((*TASKS, "--nodes"))
        if not request.knows_tasks and launch.has_launcher:
            draft.assume("the launcher is started once on a node")
            return
        if not request.knows_tasks:
            draft.cannot_tell_ranks("the tasks of a node are not in the file")
            return
        tasks = request.tasks(draft)
        if launch.stage(programs.SRUN):
            draft.copies = tasks
        elif launch.stage(programs.MPIRUN, programs.HOROVODRUN):
            draft.slots = tasks if request.every(*TASKS) else None
        elif tasks > 1 and launch.runs_python and not launch.has_launcher:
            draft.assume(f"no srun or mpirun starts the {tasks} tasks of a node")
        elif tasks > 1 and not launch.has_launcher:
            draft.slots = tasks
            draft.assume("each task is a rank, though no srun or mpirun is to be seen")

    def _read_start(self, draft: Draft) -> None:
        launch = self._launch
        stage = self._apptainer or launch.stage(programs.SRUN)
        is_plain = launch.has_launcher or launch.runs_python
        words = stage.rest if stage else launch.command.words if is_plain else [start.UNKNOWN]
        # Of several that weigh the same, nothing says which one trains.
        is_in_doubt = any(one.weight == launch.weight for one in self._rivals)
        draft.command = [start.UNKNOWN] if is_in_doubt else list(words) or None
        asked = self._values("--container-entrypoint") and not self._values(
            "--no-container-entrypoint"
        )
        draft.entrypoint = None if asked or (stage and stage.title.endswith(" run")) else []

    def _folder(self) -> Path | None:
        return None if self._whole.every("--chdir") else origins.current_folder(self._commands)

    def _read_mounts(self, draft: Draft, lists: list[str]) -> None:
        special = {} if self._apptainer else {"tmpfs": SCRATCH, "umount": ELSEWHERE}  # Pyxis's
        for mount in filter(None, ",".join(lists).split(",")):
            sides = mount.split(":")[:2]
            origin = special.get(sides[0]) or origins.on_host(sides[0], self._folder())
            draft.mount(sides[-1], origin, writable=False)
            draft.drop("the container's mounts are not made")

    def _read_pyxis(self, draft: Draft) -> None:
        draft.working_folder = "".join(self._values("--container-workdir")[-1:])
        self._read_mounts(draft, self._values("--container-mounts"))
        if self._values("--container-image") and self._launch.env.keys() - self._forced():
            draft.assume("exports beat the image's ENV, which under Pyxis needs --container-env")

    def _read_apptainer(self, draft: Draft, stage: Stage) -> None:
        if stage.every("nv|rocm"):
            draft.gpu_vendor = "amd" if stage.every("rocm") else "nvidia"
        draft.working_folder = stage.last("pwd|cwd") or ""
        self._read_mounts(draft, stage.every("B|bind"))
        draft.mount("/tmp", SCRATCH)
        if stage.hidden:
            draft.drop("some options of Apptainer are left out: they are not in the file")
        elif not stage.every("w|writable(-tmpfs)?|compat") and all(
            overlay.endswith(":ro") for overlay in stage.every("o|overlay")
        ):
            draft.read_only = True
            draft.assume("the image is read-only: Apptainer has no --writable-tmpfs or overlay")
        if draft.read_only and not stage.every("no-home"):
            draft.stand_ins["HOME"] = ("/tmp", "the home folder that Apptainer binds is not here")
        if not draft.working_folder:
            is_bound = not stage.every("c|C|contain(all)?")
            origin = origins.on_host(".", self._folder()) if is_bound else SCRATCH
            draft.mount(_STARTING_FOLDER, origin, writable=False)
            draft.working_folder = _STARTING_FOLDER
            draft.assume(f"{_STARTING_FOLDER} stands for the folder that Apptainer starts in")

    def _forced(self) -> set[str]:
        return {name for text in self._values("--container-env") for name in text.split(",")}

    def edits(self, profile: Profile, change: Change) -> list[Edit]:
        """The script's own lines can be named, so none of it is left to the command's reader."""
        return self.write(profile, change)

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        self.refuse(change, "shm", "pids", "cap_add", "user", "default_filter", "writable_tmp")
        edits, options = self._write_options(profile, change)
        commands = []
        for name, pair in change.ulimits.items():
            edits += self._ulimit_removals(name)
            commands += ulimits.commands(name, *pair)
        for name, value in change.env.items():
            edits += self._variable_removals(name)
            if value is not None:
                prefix = "APPTAINERENV_" if self._apptainer else ""
                commands.append(f"export {prefix}{name}={shlex.quote(value)}")
        line = self._launch.command.line
        lists = [one.value.upper().split(",") for one in self._step.every("--export")]
        if lists and "ALL" not in lists[-1] and (new := [k for k, v in change.env.items() if v]):
            edits.append(Edit(f"add to the list of `--export` on line {line}", ",".join(new), "sh"))
        if change.writable_root and profile.read_only:
            edits.append(
                Edit(f"add to Apptainer's options on line {line}", "--writable-tmpfs", "sh")
            )
        if self._has_header:
            added = [f"#SBATCH {option}" for option in options] + commands
            places = {"add below the last #SBATCH line of the header": "\n".join(added)}
        else:
            places = {
                f"add to Slurm's options on line {line}": " ".join(options),
                f"add above line {line}": "\n".join(commands),
            }
        return edits + [Edit(where, text, "sh") for where, text in places.items() if text]

    def _ulimit_removals(self, name: str) -> list[Edit]:
        letter = next(key for key, (known, _) in ulimits.LETTERS.items() if known == name)
        edits = [
            Edit(f"remove `ulimit -{letter}` from line {command.line}")
            for command in self._commands
            if command.words[:1] == ["ulimit"]
            and any(word.strip("-SH") == letter for word in command.words[1:])
        ]
        launch, side = self._launch, f"{letter}S"
        if launch.ulimits.get(side) != launch.command.ulimits.get(side):
            edits.append(Edit(f"remove `ulimit -{letter}` from line {launch.command.line}"))
        return edits

    def _variable_removals(self, name: str) -> list[Edit]:
        launch = self._launch
        outer = {INTO_APPTAINER.sub("", key): value for key, value in launch.command.env.items()}
        edits = [
            Edit(f"remove `{found}` from line {command.line}")
            for command in self._commands
            for found in command.assigned
            if INTO_APPTAINER.sub("", found) == name
        ]
        is_listed = any(f",{name}=" in f",{text}" for text in self._values("--export"))
        if is_listed or launch.env.get(name, outer.get(name)) != outer.get(name):
            edits.append(Edit(f"remove `{name}` from the option or command that sets it"))
        return edits

    def _write_options(self, profile: Profile, change: Change) -> tuple[list[Edit], list[str]]:
        """Edits for the options that are there, and the options that are new."""
        wanted: dict[tuple[str, ...], str] = {}
        edits, new = [], []
        per_cpu = change.cpus and self._whole.every("--mem-per-cpu")
        if memory := change.memory or (profile.memory if per_cpu else None):
            wanted[MEMORY] = f"--mem={values.size_text(memory, 'M', 'G')}"
        if change.cpus:
            if not self._deciding(CPUS).knows_tasks:
                raise Inexpressible("Slurm gives CPUs by the task, and their number is not known")
            tasks = self._deciding(CPUS).tasks(Draft(self.platform, profile.path))
            wanted[CPUS] = f"--cpus-per-task={math.ceil(change.cpus / tasks)}"
        unforced = {name for name, value in change.env.items() if value is not None}
        if self._values("--container-image") and unforced - self._forced():
            option = f"--container-env={','.join(sorted(unforced | self._forced()))}"
            if "\0" in option:
                more = ",".join(sorted(unforced - self._forced()))
                edits.append(Edit("add to the list of `--container-env`", more, "sh"))
            elif self._step.every("--container-image") and not self._forced():
                edits.append(Edit("add to the options of `srun`", option, "sh"))
            else:
                wanted["--container-env",] = option
        for names, option in wanted.items():
            # A step can have no more than its job, so both change.
            for found in filter(None, (self._job.every(*names), self._step.every(*names))):
                *others, last = found
                edits.append(Edit(f"replace `{last.flag}` on line {last.line}", option, "sh"))
                edits += [Edit(f"remove `{old.flag}` from line {old.line}") for old in others]
            if not (self._whole if "--container-env" in names else self._job).every(*names):
                new.append(option)
        return edits, new
