"""`--shard`: which of the selected tests are this invocation's."""

from collections.abc import Iterable, Sequence

import pytest

from harness.pytest_front.items import SELECTED, ScenarioItem
from harness.pytest_front.options import shard_of, shard_times_of, targets_of
from harness.pytest_front.summary import Plan
from harness.results.times import costs_of, may_be_skipped


def take_share(config: pytest.Config, items: list[pytest.Item]) -> Plan:
    """Scenarios go by cost, as `run` splits them. Other tests are dealt out in turn."""
    shard, is_gate = shard_of(config), config.getoption("ddp_profile") is not None
    config.stash[SELECTED] = items.copy()
    judged = [
        item
        for item in items
        if isinstance(item, ScenarioItem) and (item.entry.scenario.production or not is_gate)
    ]
    keys: dict[pytest.Item, tuple[str, str]] = {
        item: (item.entry.scenario.id, item.target) for item in judged
    }
    times = shard_times_of(config)
    costs = costs_of([item.entry.scenario for item in judged], times, is_gate=is_gate)
    last = {keys[item] for item in judged if may_be_skipped(item.entry.scenario, times)}
    mine = shard.share({key: costs[key[0]] for key in keys.values()}, last)
    others = shard.share({item.nodeid: 1 for item in items if item not in keys})
    kept = {item for item in items if keys.get(item) in mine or item.nodeid in others}
    if deselected := [item for item in items if item not in kept]:
        config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item in kept]
    return Plan(
        selection=_by_target(keys.values(), targets_of(config)),
        share=_by_target(mine, targets_of(config)),
        is_spare=bool(deselected and not items),
    )


def _by_target(keys: Iterable[tuple[str, str]], targets: Sequence[str]) -> dict[str, list[str]]:
    ordered = sorted(set(keys))
    return {target: [name for name, its in ordered if its == target] for target in targets}
