"""Takes secrets out of what a job printed, before anything is kept of it or said about it."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from harness.core import typed_json
from harness.core.record import NodeRecord, Record
from harness.inside.secrecy import without_known, without_printed


def masked(record: Record, secrets: Collection[str]) -> Record:
    return Record(tuple(_node(node, secrets) for node in record.nodes))


def _node(node: NodeRecord, secrets: Collection[str]) -> NodeRecord:
    """Only the user's command and an image's entrypoint have secrets to print."""
    if not (node.spec.tracing or node.spec.entry or node.spec.private_env):
        return node
    traces = map(partial(_trace, secrets=secrets), node.traces.splitlines())
    return replace(
        node,
        log=_text(node.log, secrets),
        stacks=_text(node.stacks, secrets),
        traces="".join(f"{line}\n" for line in traces if line),
    )


def _text(text: str, secrets: Collection[str]) -> str:
    return without_printed(without_known(text, secrets))


def _trace(line: str, secrets: Collection[str]) -> str:
    """String by string, since a secret may read like one of the keys or numbers around them."""
    seen: dict[str, str] = {}

    def within(value: object) -> object:
        if isinstance(value, dict):
            return {key: within(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(within, value))
        if isinstance(value, str) and value not in seen:
            seen[value] = _text(value, secrets)
        return seen[value] if isinstance(value, str) else value

    try:
        return json.dumps(within(typed_json.parse(line)))
    except typed_json.Misshapen:  # nothing would read it
        return ""
