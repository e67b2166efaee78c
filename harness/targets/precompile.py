"""Run by a stack's own Python, 3.6 or later: writes bytecode for the files named on its input.

Unlike compileall it fails on a full disk, where some releases leave half a file that breaks the
import, and it makes use of the bytecode that packages bring.
"""

import marshal
import os
import struct
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source

# 3.7 added a word of flags.
START = MAGIC_NUMBER + bytes(4 if sys.hexversion >= 0x03070000 else 0)
STAMP = struct.Struct("<II")


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def precompile(source: str) -> None:
    compiled, found = cache_from_source(source), os.stat(source)
    time, size = int(found.st_mtime) & 0xFFFFFFFF, found.st_size
    old = read(compiled) if os.path.exists(compiled) else b""
    code = old[len(START) + STAMP.size :] if old.startswith(START) else b""
    old_time, old_size = STAMP.unpack_from(old, len(START)) if code else (0, -1)
    if (old_time, old_size) == (time, size):
        return
    # Packing often rounds a source's time up to the second, and so outdates its bytecode.
    if old_size != size or abs(old_time - time) > 1:
        try:
            code = marshal.dumps(compile(read(source), source, "exec", dont_inherit=True))
        except (SyntaxError, ValueError, RecursionError):
            return  # a template, or for another Python
    os.makedirs(os.path.dirname(compiled), exist_ok=True)
    if os.path.exists(compiled):
        os.unlink(compiled)  # a hard link to the unpacked package's
    with open(compiled, "wb") as file:
        file.write(START + STAMP.pack(time, size) + code)


if __name__ == "__main__":
    try:
        for name in sys.stdin.buffer.read().split(b"\0"):
            precompile(os.fsdecode(name))
    except OSError as error:
        print(error.strerror)
        sys.exit(1)
