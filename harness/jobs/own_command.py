"""The user's own job, as the options and the job file give it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from shlex import join

from harness.core.errors import HostError, InputError
from harness.core.mounts import Mount
from harness.core.spec import Tracing, is_cluster_setting
from harness.core.words import UNKNOWN_WORD, published
from harness.inside.secrecy import withheld, without_known
from harness.inside.wrappers import is_shell
from harness.jobs.startup import Startup, words_in_force
from harness.profiles.profile import Profile
from harness.runner.own_job import PATIENCE, OwnJob, cluster_env
from harness.targets.protocol import ImageConfig

_OF_THE_NETWORK = ("_IFNAME", "_tcp_if_", "_NET_DEVICES")


@dataclass(frozen=True)
class OwnCommand:
    # For the target's shell. None is the job file's own command.
    line: str | None
    deadline: float
    # By name. With any, it runs in the folder that they are copied to.
    files: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether it has the job file's working folder, volumes and cluster.
    is_the_job: bool = False
    mounts: tuple[Mount, ...] = ()
    # The job's volumes that have nothing to stand in for them.
    unsupplied: tuple[str, ...] = ()
    nodes: int = 1
    steps: int | None = None
    patience: float = PATIENCE
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Its options, as they are typed again.
    typed: tuple[str, ...] = ()
    # Those of its variables, its line and its job file.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    def words(self, config: ImageConfig | None, profile: Profile) -> tuple[str, ...]:
        """Raises an error if the job file has no command that can be run."""
        if self.line is not None:
            return "/bin/sh", "-c", self.line
        entrypoint, command = words_in_force(config, profile)
        if config is None:
            entrypoint, command = profile.entrypoint or (), profile.command or ()
        words = (*entrypoint, *command)
        # An image's bare shell would exit 0, and arguments need the entrypoint of another image.
        if not words or words[0].startswith("-") or (not words[1:] and is_shell(words[0])):
            cause = f"neither {profile.path} nor the target has a command for --job to run"
            raise InputError(cause, "Give one with --command CMD.")
        if UNKNOWN_WORD in (*(profile.entrypoint or ()), *(profile.command or ())):
            known = join(published(words))
            cause = f"a part of the job's command is secret, or not in the file: {known:.200}"
            raise HostError(cause, "Give the whole of it with --command CMD, and --env NAME.")
        return words

    def shown(self, config: ImageConfig | None, profile: Profile) -> str:
        if self.line:
            return shown_line(self.line, self.secrets)
        return join(published(self.words(config, profile)))

    def job(self, config: ImageConfig | None, profile: Profile, startup: Startup) -> OwnJob:
        spans = self.is_the_job or self.nodes > 1
        return OwnJob(
            words=self.words(config, profile),
            deadline=self.deadline,
            patience=self.patience,
            files=self.files,
            nodes=self.nodes,
            tracing=Tracing(
                folder=profile.working_folder if self.is_the_job else None,
                steps=self.steps,
                nodes=self.nodes if spans else None,
                unsupplied=self.unsupplied,
            ),
            has_entrypoint=self.line is None,
            cluster_env=_cluster_of(profile, startup) if self.is_the_job else {},
            has_operator=self.is_the_job and profile.nodes is not None,
        )


def shown_line(line: str, secrets: Iterable[str]) -> str:
    return without_known(withheld(line), secrets)


def alterations(command: OwnCommand, job: OwnJob) -> Iterator[str]:
    yield "your job's Pythons are watched, through a folder at the front of PYTHONPATH and of PATH"
    for mount in command.mounts:
        written = "; what the job writes there is thrown away" if mount.writable else ", read-only"
        yield f"{mount.target} is {mount.source or 'an empty folder'}{written}"
    if job.by_mpirun:
        yield f"mpirun deals its ranks to {job.nodes} nodes, with a script in place of ssh"
    elif env := cluster_env(job, 0):
        given = (f"{name}={value}" for name, value in env.items() if "DDP_HARNESS" not in name)
        yield f"your job's first node gets {' '.join(given)}"


def _cluster_of(profile: Profile, startup: Startup) -> dict[str, str]:
    """The names of a cluster's interfaces mean nothing here."""
    per_node = {"PET_NPROC_PER_NODE": str(profile.ranks)} if profile.ranks else {}
    return {
        name: value
        for name, value in {**per_node, **startup.examined.env, **profile.env}.items()
        if is_cluster_setting(name) and not any(part in name for part in _OF_THE_NETWORK)
    }
