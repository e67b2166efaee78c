"""Holds the garbage collector off while torch is imported.

Collecting is a seventh of that import's time, and frees next to nothing. Before and after it the
collector works as ever, except that it no longer looks at what was alive when the import ended.
"""

import gc
import importlib.util
import sys
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from typing import Any, Iterator


@contextmanager
def uncollected() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # or the next few collections would do all the work that was saved
        if was_enabled:
            gc.enable()


def install() -> None:
    if hasattr(gc, "freeze"):  # from Python 3.7
        sys.meta_path.insert(0, _Finder())


class _Finder:
    """Leaves the finding and the loading to Python's own, and is gone after its first use."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec and isinstance(spec.loader, SourceFileLoader):  # each module has one to itself
            loader: Any = spec.loader
            loader.exec_module = uncollected()(loader.exec_module)
        return spec
