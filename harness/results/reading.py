"""Reads a results file, which its owner may have edited by hand."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from harness.core.errors import InputError, one_line
from harness.host import paths
from harness.results.destination import journal
from harness.results.document import FORMAT, ResultsFile, ScenarioEntry

MOST_BYTES = 32 << 20
_MOST_VALUES = 2_000_000
_MOST_OBJECTS = 50_000
_MOST_KEYS = 1000
_LARGEST_NUMBER = 2**64
_PROBLEMS_SHOWN = 3
_ADAPTER = TypeAdapter(ResultsFile)
_GIVE_RESULTS = "Give a file that `ddp-harness run` or `gate` wrote with --json."


def read_results(path: Path) -> ResultsFile:
    """Those of a command that was killed come with the verdicts in their journal."""
    _, results = read_as_written(path)
    if not (results.incomplete and os.path.isfile(journal(path))):
        return results
    pending = set(results.incomplete.pending)
    later = {entry.id: entry for entry in _journal_of(path) if entry.id in pending}
    rest = tuple(name for name in results.incomplete.pending if name not in later)
    return replace(
        results,
        scenarios=(*results.scenarios, *later.values()),
        incomplete=replace(results.incomplete, pending=rest),
    )


def read_as_written(path: Path) -> tuple[object, ResultsFile]:
    """The plain JSON, which has the keys that this release does not know, and the results."""
    try:
        document = _parsed(path)
        _check_format(path, document)
        # Only in JSON does strict mode take a list for a tuple, and a string for a date.
        text = json.dumps(document, ensure_ascii=False).encode(errors="replace")
        results: ResultsFile = _validator().validate_json(text, strict=True)
        return document, results
    except RecursionError:
        raise _too_deep(path) from None
    except ValidationError as error:
        raise _invalid(path, error) from None


def _journal_of(path: Path) -> Iterator[ScenarioEntry]:
    """It may go at any moment, and end in half a line. What is not read stays pending."""
    adapter = TypeAdapter(ScenarioEntry)
    with suppress(OSError, ValueError):
        lines = paths.read_at_most(journal(path), MOST_BYTES >> 20).splitlines()
        yield from map(adapter.validate_json, lines)


def results_in(text: str) -> ResultsFile:
    """What another process of the harness wrote. Raises ValueError."""
    if len(text) > MOST_BYTES:
        raise ValueError("it is larger than a results file may be")
    return _ADAPTER.validate_json(text)


def results_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_ADAPTER.json_schema()}


@cache
def _validator() -> SchemaValidator:
    return SchemaValidator(_failing_fast(_ADAPTER.core_schema))


def _failing_fast(schema: Any) -> Any:
    """A list stops at its first wrong item: a million errors would take a gigabyte."""
    if isinstance(schema, list):
        return list(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: _failing_fast(value) for key, value in schema.items()}
    return {**copy, "fail_fast": True} if schema.get("type") in ("list", "tuple") else copy


def _parsed(path: Path) -> object:
    try:
        data = paths.read_at_most(path, MOST_BYTES >> 20)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", _GIVE_RESULTS) from None
    # Before parsing, which takes many times the room. Those in strings count too, and are few.
    if sum(map(data.count, b",[")) > _MOST_VALUES or data.count(b"{") > _MOST_OBJECTS:
        limits = f"{_MOST_VALUES:,} values or {_MOST_OBJECTS:,} objects"
        raise InputError(f"{path} holds more than {limits}", _GIVE_RESULTS)
    try:
        # Given bytes, this reads a byte order mark and UTF-16, as Windows' tools write them.
        return json.loads(
            data,
            object_pairs_hook=_without_repeats,
            parse_int=lambda text: int(_in_range(text)),
            parse_float=lambda text: float(_in_range(text)),
            parse_constant=_in_range,
        )
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON: {one_line(error)}",
            "Correct it, or write it again with --json.",
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The second of two `waivers` would silently replace the first."""
    if len(pairs) > _MOST_KEYS:
        raise ValueError(f"an object has more than {_MOST_KEYS} keys")
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key {key!r:.80} is given twice in one object")
    return mapping


def _in_range(number: str) -> str:
    if not abs(float(number)) <= _LARGEST_NUMBER:
        raise ValueError(f"the number {one_line(number, 30)} is out of range")
    return number


def _check_format(path: Path, document: object) -> None:
    keys = document if isinstance(document, dict) else {}
    version = keys.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, which is newer than this release's format {FORMAT}",
            "Upgrade ddp-harness, or write the file again with this release.",
        )
    # Other unknown keys are a later release's, but this one is typed by hand.
    if slips := [key for key in get_close_matches("waivers", keys, cutoff=0.7) if key != "waivers"]:
        raise InputError(f"{path} has the key {slips[0]!r}", "Did you mean 'waivers'?")
    if not keys.keys() & {"target", "scenarios"}:
        raise InputError(f"{path} is not a results file", _GIVE_RESULTS)


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path} is nested too deeply to be a results file", _GIVE_RESULTS)


def _invalid(path: Path, error: ValidationError) -> InputError:
    problems = error.errors()
    if problems[0]["type"] == "json_invalid":  # pydantic's limit on depth is lower than Python's
        return _too_deep(path)
    shown = [
        f"{_place(problem['loc'])} is missing"
        if problem["type"] == "missing"
        else f"{_place(problem['loc'])} is {one_line(json.dumps(problem['input']), 60)}"
        f" ({problem['msg']})"
        for problem in problems[:_PROBLEMS_SHOWN]
    ]
    if more := len(problems) - len(shown):
        shown.append(f"and {more} more")
    return InputError(
        f"{path}: {'; '.join(shown)}",
        "Correct the file. `ddp-harness report --schema` describes every key.",
    )


def _place(steps: tuple[int | str, ...]) -> str:
    parts = (f".{s}" if isinstance(s, str) and s.isidentifier() else f"[{s!r}]" for s in steps)
    return one_line("".join(parts).removeprefix("."), 120)
