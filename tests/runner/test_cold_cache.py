import os
from contextlib import closing
from pathlib import Path

from harness import Conditions
from harness.conda.prefix import prefix_of
from harness.core.limits import Limits
from harness.core.sizes import MIB
from harness.host.progress import to_stderr
from harness.runner.plan import Imposed, Program, plan
from harness.runner.runners import Runners
from harness.runner.store import Store
from support import BARE, needs

HOARD = """
open("sample", "wb").truncate(32 << 20)
kept = []
try:
    while True:
        kept.append(open("sample", "rb").read())
finally:
    kept.clear()
"""


def test_with_the_oom_killer_off_a_cold_page_cache_is_no_hang(runc):
    needs(runc, memory="96m", oom_killer=False)
    with closing(Runners(f"stack:{BARE}", "runc", [], Store(Path("r/r")), to_stderr)) as runners:
        runner = runners.first()
        site = runner.site
        with (prefix_of(runners.target.lock) / "bin/python3").open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        limits = Limits(memory=96 * MIB, swap=0, oom_killer=False)
        hoard, imposed = Program(["python3", "-c", HOARD], 30), Imposed(limits=limits)
        record = runner.execute(plan(hoard, Conditions(), site, profile=imposed)).lead
    assert (record.exit_code, record.lines[-1:]) == (1, ["OSError: [Errno 14] Bad address"])
