"""A bisection, as text."""

from collections.abc import Iterator, Sequence

from harness.core.words import pasteable
from harness.reports.labels import what_stood_in
from harness.upgrades.bisection import Bisection, Move, TriedRelease


def describe(found: Bisection, options: Sequence[str] = ()) -> str:
    """`options` are those that `run` needs too, to repeat a step."""
    lines = [f"{found.id} on {found.target}, in the order tried:"]
    for release in found.tried:
        lines.append(f"  {found.package} {release}")
        if release.moved:
            lines.append(f"    with it moved: {_listed(release.moved)}")
    note = filter(None, [what_stood_in(found.stand_in)])
    return "\n".join([*lines, "", *note, *_conclusion(found, options)])


def _conclusion(found: Bisection, options: Sequence[str]) -> Iterator[str]:
    tried = {release.version: release for release in found.tried}
    if not (found.last_old and found.first_new):
        yield found.reason
        if (last := found.tried[-1]).telling:
            yield "Choose ends that differ. A change that is undone between them is not looked for."
        else:
            yield f"Choose another end. To see why: {_again(found, last, options)}"
        return
    new, end = tried[found.first_new], found.tried[1]
    yield f"last old:  {found.package} {tried[found.last_old]}"
    yield f"first new: {found.package} {new}"
    if found.undecided:
        skipped = ", ".join(found.undecided)
        yield f"This is a range: the change may lie at {skipped}, which had to be skipped."
    if found.moved:
        yield f"Between the two, these moved too, and may be the cause: {_listed(found.moved)}"
    else:
        yield "Nothing else differs between the two stacks."
    if new.verdict != end.verdict:
        yield f"The verdict changes again: bisect --from {new.version} --to {end.version}."
    yield f"again: {_again(found, new, options)}"


def _listed(moves: Sequence[Move]) -> str:
    return ", ".join(
        f"{move.package} {move.old or 'none'} -> {move.new or 'none'}" for move in moves
    )


def _again(found: Bisection, release: TriedRelease, options: Sequence[str]) -> str:
    return pasteable(["ddp-harness", "run", found.id, "--target", release.target, *options])
