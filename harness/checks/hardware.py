"""Whether the image fits the hardware that the job asks for. None of that is used to find out."""

from collections.abc import Iterator, Mapping

from harness.checks.observation import Observation, State
from harness.core.facts import Facts
from harness.profiles.profile import Profile
from harness.results.document import StartEntry
from harness.targets.protocol import ImageConfig

_BUILDS = {"nvidia": "cuda", "amd": "rocm"}
_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}


def architecture(
    config: ImageConfig | None, profile: Profile, before: StartEntry | None
) -> Iterator[Observation]:
    if not (config and (own := config.architecture)):
        return
    wanted = profile.architecture or (before and before.architecture) or own
    advice = f"Build it with --platform linux/{wanted}."
    if own != wanted and wanted in config.in_index:
        text = f"the index has an image for {wanted}, but its image for {own} is the one judged"
        yield Observation("architecture", State.WARNS, text, f"Gate it on {wanted} too.")
    elif own != wanted and profile.architecture:
        text = f"the image is for {own}, and the job file asks for {wanted}"
        yield Observation("architecture", State.FAILS, text, advice)
    elif own != wanted:
        text = f"the image is for {own}, and the baseline's was for {wanted}"
        yield Observation("architecture", State.REGRESSED, text, advice)
    elif profile.architecture:
        yield Observation("architecture", State.WORKS, f"the image is for {own}, as the job asks")


def gpu(facts: Facts, profile: Profile, env: Mapping[str, str]) -> Iterator[Observation]:
    if "torch" not in facts.features or not (profile.needs_gpus or profile.gpu_vendor):
        return
    wanted = [_BUILDS[profile.gpu_vendor]] if profile.gpu_vendor else [*_BUILDS.values()]
    build = next((name for name in _BUILDS.values() if name in facts.versions), None)
    has = "torch is built for " + (
        f"{_NAMES[build]} {facts.versions[build]}" if build else "CPU only"
    )
    hiding = (f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "HIP", "ROCR"))
    hidden = next((name for name in hiding if env.get(name) in ("", "-1")), None)
    if build not in wanted:
        needs = " or ".join(_NAMES[one] for one in wanted)
        text = f"the job file asks for a GPU that needs {needs}, and {has}"
        yield Observation("gpu", State.FAILS, text, "Install that build of torch.")
    elif hidden:
        text = f"the job file asks for a GPU, and {hidden} hides them all"
        yield Observation("gpu", State.FAILS, text, f"Take {hidden} out.")
    else:
        yield Observation("gpu", State.WORKS, f"{has}, which fits the job's GPUs")
