"""`--shard`: which of the selected tests are this invocation's."""

from collections.abc import Iterable, Sequence

import pytest

from harness.pytest_front.items import SELECTED, ScenarioItem
from harness.pytest_front.options import shard_of, targets_of
from harness.pytest_front.summary import Plan
from harness.scenario.sharding import cost_of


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
    # The gate runs one case of each.
    mine = shard.share({keys[one]: 1 if is_gate else cost_of(one.entry.scenario) for one in judged})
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
