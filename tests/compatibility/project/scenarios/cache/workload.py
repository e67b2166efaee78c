import argparse
import os

from storage import fill

from harness.inside import job

parser = argparse.ArgumentParser()
parser.add_argument("--mebibytes", type=int)
size = parser.parse_args().mebibytes << 20

print("rank", job.rank(), "of", job.world_size(), "for", os.environ.get("TEAM"))
written = fill(f"/dev/shm/cache-{job.rank()}", size)
job.report(
    {"written": written, "on": [job.device(), job.backend()], "ranks": job.world_size()},
    expected={"written": 8 << 20, "on": ["cpu", "gloo"], "ranks": 2},
)
job.finish()
