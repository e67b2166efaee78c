"""`tao:GROUP/TASK[@FILE]`: the image that NVIDIA's TAO launcher uses for a task."""

import os
import subprocess
from pathlib import Path

from harness.core.errors import InputError, one_line, unknown
from harness.host import paths
from harness.host.progress import Progress
from harness.targets.tao_listing import UNGROUPED, WAY_OUT, Listing, TaoImage, read_listing

_COMMAND = "tao info --verbose"
_SECONDS = 60
# Where launcher 5.0 put the tasks that 4.0 has without a group.
_TRAINING_GROUP = "model"


def image_of(text: str, progress: Progress) -> str:
    """`text` is what follows `tao:`."""
    wanted, at, file = text.partition("@")
    group, _, task = wanted.rpartition("/")
    if not task or (at and not file):
        way_out = "Write tao:GROUP/TASK or tao:GROUP/TASK@FILE, as in tao:model/segformer."
        raise InputError(f"'tao:{text}' names no {'file' if task else 'task'}", way_out)
    source = file or f"the output of `{_COMMAND}`"
    listing = read_listing(_saved_copy(file) if file else _ask_launcher(wanted), source)
    if not listing.reaches_the_end:
        progress(f"{source} has no format_version line, so it may have been cut short")
    image = _find(listing, group, task)
    if (registry := os.environ.get("OVERRIDE_REGISTRY")) == "":
        cause = "OVERRIDE_REGISTRY is empty, which the launcher takes for a registry's name"
        raise InputError(cause, "Unset it, or name a registry.")
    image = image._replace(registry=registry or image.registry)
    progress(f"tao:{text} is {image}")
    return str(image)


def _find(listing: Listing, group: str, task: str) -> TaoImage:
    groups = listing.groups
    if UNGROUPED in groups and group:
        if group != _TRAINING_GROUP:
            raise InputError("this release of the launcher has no groups", f"Write tao:{task}.")
        group = UNGROUPED
    if group and group not in groups:
        raise unknown("TAO group", group, groups)
    having = {name: tasks[task] for name, tasks in groups.items() if task in tasks}
    if group in having:
        return having[group]
    if not group and len(set(having.values())) == 1:
        return next(iter(having.values()))
    if having:
        cause = f"{task} is not in the TAO group {group}" if group else f"{task} has several images"
        choices = " or ".join(f"tao:{name}/{task}" for name in having)
        raise InputError(cause, f"Did you mean {choices}?")
    known = groups[group] if group else {name for tasks in groups.values() for name in tasks}
    raise unknown("TAO task", task, known)


def _saved_copy(file: str) -> str:
    try:
        data = paths.read_at_most(Path(os.path.expanduser(file)), mebibytes=1)
        return data.decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", WAY_OUT) from None


def _ask_launcher(wanted: str) -> str:
    way_out = f"Or run `{_COMMAND} > FILE` where it works, and give tao:{wanted}@FILE."
    try:
        done = subprocess.run(
            _COMMAND.split(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = f"the TAO launcher cannot be run: {one_line(error)}"
        raise InputError(cause, f"Put `tao` on the PATH. {way_out}") from None
    if done.returncode != 0:
        said = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        cause = f"`{_COMMAND}` exited {done.returncode}: {one_line(said)}"
        raise InputError(cause, f"Repair the launcher. {way_out}")
    return done.stdout
