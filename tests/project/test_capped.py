"""The cap under which other tests provoke floods and huge inputs."""

import re
import subprocess
import sys

import pytest

from support import capped


def test_it_stops_growth_here_and_in_a_child_and_is_then_lifted():
    with capped(memory=16 << 20):
        with pytest.raises(MemoryError):
            bytes(64 << 20)
        child = subprocess.run([sys.executable, "-c", "bytes(16 << 30)"], capture_output=True)
    assert b"MemoryError" in child.stderr
    assert len(bytes(64 << 20)) == 64 << 20


def test_it_stops_even_a_regular_expression():
    with pytest.raises(pytest.fail.Exception, match="its cap"), capped(seconds=0.05):
        re.search("(a+)+b", "a" * 60)
