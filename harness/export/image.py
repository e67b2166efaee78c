"""The image that a reproducer names, and what is installed in it."""

from contextlib import closing
from dataclasses import dataclass

from harness.core.errors import HostError, InputError
from harness.core.facts import Facts
from harness.core.words import pasteable
from harness.host.progress import Progress
from harness.runner.runner import Unprobeable
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.runtimes.docker.imported import REPOSITORY
from harness.runtimes.filesystem import Packed
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.devices import Placement
from harness.targets.stack import Stack
from harness.targets.tao import image_of


@dataclass(frozen=True)
class ExportedImage:
    reference: str
    facts: Facts
    # The stack that it is made from, if it is.
    stack: str | None = None

    @property
    def making(self) -> str:
        """The command that makes the image of a stack."""
        return pasteable(
            ["ddp-harness", "stack", "image", str(self.stack), "--tag", self.reference]
        )


def image_for(
    target: str, entry: LoadedScenario, store: Store, progress: Progress
) -> ExportedImage:
    kind, _, rest = target.partition(":")
    if kind == "env" and rest:
        cause = f"{target} is an environment on this host, which `docker run` cannot use"
        raise InputError(cause, "Give an image, or a stack.")
    if kind == "stack" and rest:
        return _of_stack(Stack(rest, progress), entry)
    with closing(Runners(target, "auto", [entry], store, progress)) as runners:
        packed = runners.target.filesystem()
        if isinstance(packed, Packed) and not packed.reference:
            cause = f"{target} is on this host's disk, where `docker run` cannot find it"
            raise InputError(cause, "Push it and name it docker://REF, or load it into Docker.")
        try:
            facts = runners.first().facts
        except Unprobeable as failure:
            raise HostError(failure.decision.reason, f"See {failure.run.log}.") from None
    _require(target, entry, facts.lacking(Placement(entry.scenario, "cpu").needs))
    if isinstance(packed, Packed) and packed.reference:
        return ExportedImage(packed.reference, facts)
    if kind == "tao" and rest:
        return ExportedImage(image_of(rest, lambda _: None), facts)
    return ExportedImage(rest if kind == "image" and rest else target, facts)


def _of_stack(stack: Stack, entry: LoadedScenario) -> ExportedImage:
    """From its lock, so that nothing has to be built."""
    locked = stack.lock.versions
    packages = {"torch": ["pytorch"], "mpi": ["openmpi", "mpich"], "cuda": ["cuda-version"]}
    packages.update({name: [name] for name in ("openmpi", "ucx", "mpi4py")})
    features = {need for need, names in packages.items() if locked.keys() & names}
    needs = Placement(entry.scenario, "cpu").needs
    _require(stack.name, entry, [need for need in needs if need in packages.keys() - features])
    facts = Facts(
        python="python3",
        mpirun="mpirun",
        features=frozenset(features | ({"torchrun"} if "torch" in features else set())),
        versions={name: locked[name] for name in stack.definition.versions if name in locked},
    )
    tag = f"{stack.definition.name}-{stack.lock.digest[:16]}"
    return ExportedImage(f"{REPOSITORY}:{tag}", facts, stack.name.removeprefix("stack:"))


def _require(target: str, entry: LoadedScenario, lacking: list[str]) -> None:
    if lacking:
        cause = f"{target} lacks {', '.join(lacking)}, which {entry.scenario.id} needs"
        raise InputError(cause, "Give a --target that has it.")
