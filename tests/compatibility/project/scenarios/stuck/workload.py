import os
import sys

from harness.inside import job


def hand_over(size):
    reader, writer = os.pipe()
    os.write(writer, bytes(size))
    return len(os.read(reader, size))


size = 4 << 20 if "--large" in sys.argv else 512
job.ready()
job.report(hand_over(size), expected=size)
