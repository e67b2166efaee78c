"""Our own words that help and results cannot do without, and what each means."""

import re

TERMS = {
    "scenario": "a known failure: a small job, the fault that breaks it, and its fixes",
    "target": "what is tested: an image in Docker, docker://REF in a registry, oci:DIR, "
    "oci-archive:FILE, docker-archive:FILE, rootfs:DIR, a .sif file, env:PATH for a Python "
    "environment, tao:GROUP/TASK for an NVIDIA TAO image, or stack:NAME",
    "stack": "a pinned set of torch and MPI packages, which is downloaded and run like an image",
    "job file": "the file that starts your job in production, such as a Kubernetes or Compose "
    "file, or an sbatch or `docker run` script",
    "baseline": "the saved results of the last good image",
    "waiver": "an entry in the baseline that excuses a known failure",
    "fidelity": "exact if the scenario uses the real cause of the failure",
    "trigger": "confirmed if a source confirmed the cause, or else inferred",
    "control": "the same job without the fault, or in a gate without the limits of the "
    "`production` run, which are your job file's",
    "unmasked": "the fault again, with the image's own workaround turned off",
    "myth": "popular advice that is run to show that it does not help",
    "stand-in": "something that takes the place of a cause which cannot be had here",
    "noisy": "the job logged the error, yet finished with the right result",
}


def terms_in(text: str) -> dict[str, str]:
    return {term: TERMS[term] for term in TERMS if re.search(rf"(?i)\b{term}s?\b", text)}
