"""`ddp-harness triage` on the log of a long training job, which fails at its very end."""

import random
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.speed.memory import MemoryWatch
from benchmarks.speed.table import Row
from benchmarks.speed.timing import Failure, timed
from benchmarks.speed.workbench import PROGRAMS, ROOT, Workbench

_SIZE = 10**9
_CAUSE = "nofile-ancdata"
_RANKS = 8
# They fill many of the blocks that triage reads at a time, and are then repeated.
_STEPS = 10_000


def triage(bench: Workbench) -> list[Row]:
    log = bench.new_folder("triage") / "job.log"
    try:
        write_log(log, _SIZE)
        with closing(MemoryWatch()) as watch:
            done = timed([PROGRAMS / "ddp-harness", "triage", log], log.parent, started=watch.start)
    finally:
        log.unlink(missing_ok=True)
    if _CAUSE not in done.output:
        raise Failure(f"triage did not name {_CAUSE}\n{done.output}")
    return [
        Row(f"`triage` on a log of {_SIZE / 1e9:g} GB", done.seconds, goal=10),
        Row("The same: peak memory", watch.peak / 1e6, unit="MB", goal=100),
    ]


def write_log(path: Path, size: int) -> None:
    chance = random.Random(0)
    stretch = "".join(text for step in range(_STEPS) for text in _step(step, chance)).encode()
    with path.open("wb") as log:
        while log.tell() < size:
            log.write(stretch)
        log.write((ROOT / "scenarios" / _CAUSE / "samples/reference.fault.log").read_bytes())


def _step(step: int, chance: random.Random) -> Iterator[str]:
    """Each rank's figures and a coloured bar; now and then a warning, NCCL's notes and a path."""
    clock, done = f"{step // 60 % 60:02}:{step % 60:02}", 100 * step // _STEPS
    for rank in range(_RANKS):
        loss, norm = chance.uniform(0.1, 4), chance.expovariate(1)
        yield (
            f"[rank{rank}]: 2024-03-01 12:{clock},{chance.randrange(1000):03} INFO trainer.py:212 "
            f"step {step} | loss {loss:.4f} | lr {3e-4 / (step + 1):.2e} | grad norm {norm:.3f}\n"
        )
    bar = f"{'█' * (done // 5):20}"
    yield f"\rEpoch 3: {done:3}%|\x1b[32m{bar}\x1b[0m| {step}/{_STEPS} [{clock}, {norm:.2f}it/s]\n"
    if step % 10 == 0:
        yield f"{ {'loss': loss, 'grad_norm': norm, 'epoch': step / _STEPS} }\n"
        yield f"Opening s3://corpus/train/{uuid.UUID(int=chance.getrandbits(128))}.tar\n"
    for rank in range(_RANKS if step % 50 == 0 else 0):
        yield (
            f"node0:{4100 + rank}:{4200 + rank} [{rank}] NCCL INFO AllReduce: opCount {step:x} "
            f"sendbuff {chance.getrandbits(47):#x} count 6553600 datatype 7 op 0 root 0\n"
        )
    if step % 200 == 0:
        yield (
            "/env/lib/python3.11/site-packages/torch/utils/checkpoint.py:295: FutureWarning: "
            "`torch.cpu.amp.autocast(args...)` is deprecated.\n  warnings.warn(\n"
            f'{{"eval_loss": {loss}, "word_error_rate": {norm}, "step": {step}}}\n'
            "WARNING urllib3.connectionpool: Retrying after connection broken by "
            "'ReadTimeoutError(\"Read timed out. (read timeout=10)\")'\n"
            f"Saving model checkpoint to /checkpoints/step-{step}\n"
        )
