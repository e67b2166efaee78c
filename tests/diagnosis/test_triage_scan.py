"""The scan finds what a plain search of each line would, in a log of any form."""

import gzip
import io
import json
import re
import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.diagnosis import blocks
from harness.diagnosis.blocks import BLOCK
from harness.diagnosis.log_files import decoded
from harness.diagnosis.scan import pages
from harness.inside.reading import REACH

PATTERN = r"^RuntimeError: unable to write to file </torch_\d+> \(28\)$"
LINE = "RuntimeError: unable to write to file </torch_18> (28)"
LOG = f'epoch 1 █\n  File "C:\\new\\train.py", line 3\n{LINE}\nTraceback (most recent call last):\n'
COLOURED = LOG.replace("RuntimeError: ", "\x1b[1;35mRuntimeError\x1b[0m: \x1b[35m")


def found(data, pattern=PATTERN):
    stream = io.BufferedReader(io.BytesIO(data if isinstance(data, bytes) else data.encode()))
    with decoded(stream) as log:
        return next(
            (hit.line for page in pages(log.text, [pattern]) for hit in page.hits(pattern)), None
        )


def as_json(log, key, end="", **options):
    records = ({"at": 1, key: line + end, "stream": "stderr"} for line in log.splitlines())
    return "\n".join(json.dumps(record, **options) for record in records)


FORMS = {
    "plain": LOG,
    "no last newline": LINE,
    "padded": LOG.replace("\n", "    \n"),
    "crlf": LOG.replace("\n", "\r\n"),
    "progress bar": f" 10%|█  |\r 20%|██ |\r{LINE}\r",
    "colour": COLOURED,
    "syslog's colour": COLOURED.replace("\x1b", "#033").replace("\n", "#015\n"),
    "nul bytes": "\0" * 70_000 + LOG.replace("to write", "to \0\0write"),
    "bytes that are not text": b"\xc3\x28\xff\xfe\n" + LOG.encode(),
    "utf-8 with a mark": LINE.encode("utf-8-sig"),
    "utf-16": LOG.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + LOG).encode("utf-16-be"),
    "utf-16 with no mark": LOG.encode("utf-16-le"),
    "gzip": gzip.compress(LOG.encode()),
    "gzip of utf-16, in two members": gzip.compress(b"\xff\xfe")
    + gzip.compress(LOG.encode("utf-16-le")),
    "docker's json": as_json(COLOURED, "log", "\n", separators=",:").replace("<", "\\u003c"),
    "cloudwatch's json": as_json(LOG, "message").replace("/", "\\/"),
    "indented json": as_json(LOG, "message", indent=2),
    "a traceback in one json string": json.dumps({"level": "error", "exception": LOG}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_line(form):
    assert found(FORMS[form]) == LINE


@pytest.mark.parametrize(
    "prefix",
    [
        "[rank3]: ",
        "[1,5]<stderr>:",
        "2023-04-07 20:13:21.741 [206/train/707 (pid 32119)] [job id] ",
        "[pod/trainer-0/pytorch] 2024-03-01T12:00:00.123456789Z ",
        "2024-03-01T12:00:00.123+00:00\t",
        "trainer-1  | ",
        " 99%|█████▉| 99/100 [00:10<00:00,  9.81it/s]",
    ],
)
def test_a_prefix_is_quoted_and_hides_nothing(prefix):
    assert (
        found("".join(f"{prefix}{line}\n" for line in LOG.splitlines())) == prefix.lstrip() + LINE
    )


def test_two_ranks_on_one_line():
    mixed = f"    main()    main(){LINE}{LINE}\n\n"
    assert LINE in found(mixed, PATTERN.strip("^$"))


def test_a_match_never_spans_lines():
    assert found("errno =\n1\n", r"errno =\s1") is None
    assert found("errno =\n1\nerrno = 1\n", r"errno =\s1") == "errno = 1"


@pytest.mark.parametrize("filler", ["x", "x\n", "\x1b[0m"])
def test_a_block_may_end_anywhere(filler, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", size := 5 * REACH)
    for cut in range(26):
        before = (filler * size)[: size - cut]
        log = before + " \x1b[1mRead -1\x1b[0m, errno = 1{} " + filler * 900
        assert "Read -1, errno = 1" in found(log.format(""), r"Read -1, errno = 1\b")
        assert found(log.format("4"), r"Read -1, errno = 1\b") is None


def test_a_huge_line_is_quoted_in_part_and_never_held_whole():
    log = b"y" * (30 * BLOCK) + b" " + LINE.encode() + b" " + b"z" * BLOCK
    tracemalloc.start()
    line = found(log, PATTERN.strip("$"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert re.fullmatch(rf"\.\.\. y{{299}} {re.escape(LINE)} z{{299}} \.\.\.", line)
    assert peak < 15 * BLOCK


def test_backtracking_is_bounded_on_a_huge_line():
    started = time.process_time()
    assert found("in use " + "failed to bind " * 20_000, r"failed to bind.*in use") is None
    assert time.process_time() - started < 3  # a search of the whole line takes twice that


WORDS = st.sampled_from(["no space left on", "device 7", "é█", " ", "0", "Bus", "bus", "shm"])
PARTS = st.recursive(
    WORDS | st.sampled_from([r"\d+", ".*", r"\b", "[Bb]us", "s{2}", "0+", "s*"]),
    lambda part: st.builds(
        str.format,
        st.sampled_from(
            ["{}{}", "({}|{})", "{}({})?", "{}(?:{})+", "{}(?={})", "{}(?!{})", "{}(?i:{})"]
        ),
        part,
        part,
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(PARTS, st.lists(st.lists(WORDS, max_size=5).map("".join), max_size=6))
def test_ruling_patterns_out_loses_no_match(pattern, lines):
    if not re.search(pattern, ""):
        expected = next((line.strip() for line in lines if re.search(pattern, line)), None)
        assert found("\n".join(lines), pattern) == expected


@pytest.mark.parametrize("crowd", [0, 200])
@given(
    st.lists(st.sampled_from(["bus 1 é", "bus 22 é", "a bus", "tram", "tram 7", ""]), max_size=9)
)
def test_lines_that_differ_only_in_digits_can_be_sampled(crowd, lines):
    text = "\n".join([*lines, *["a bus"] * crowd])
    hits = [
        (hit.place, hit.line)
        for page in pages(io.StringIO(f"{text}\n"), ["bus"])
        for hit in page.hits("bus", sampled=True)
    ]
    likes = [list(re.finditer(rf"(?m)^{like}$", text)) for like in (r"bus \d+ é", "a bus")]
    assert hits == sorted({(one.start(), one[0]) for all_ in likes for one in all_[:1] + all_[-1:]})


def test_a_pattern_that_ignores_case():
    assert found("BUS ERROR IN A WORKER", "(?i)bus error in a worker") == "BUS ERROR IN A WORKER"
